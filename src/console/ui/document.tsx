/** @jsxImportSource hono/jsx */
import { raw } from "hono/html";
import type { FC, PropsWithChildren } from "hono/jsx";
import { assetUrl, SCRIPTS } from "../http/assets.ts";
import { brandStyle } from "./brand-style.ts";
import { useVisit } from "./context.ts";

// A refresh must not close what the reader has opened.
const HTMX_CONFIG = JSON.stringify({
  includeIndicatorCSS: false,
  history: false,
  morphIgnore: ["data-htmx-powered", "open"],
});

/** `address` replaces the one in the browser, for a page that answers a form. */
export const Document: FC<PropsWithChildren<{ title: string; address?: string }>> = ({ title, address, children }) => {
  const { session, portal, url, c } = useVisit();
  const { name = "Waybill", color } = portal?.branding ?? {};
  // A notice came in the address, and must not show again when the page is reloaded.
  const clean = portal?.notice && url.pathname + url.search;
  const wantsZone = portal?.session && !portal.hasZone && c.req.method === "GET";
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="htmx-config" content={HTMX_CONFIG} />
        <title>
          {title} · {name}
        </title>
        <link rel="icon" href={portal ? (portal.branding.logo_url ?? "data:,") : assetUrl("icon.svg")} />
        <link rel="stylesheet" href={assetUrl("console.css")} />
        {color && <style>{raw(brandStyle(color))}</style>}
        {SCRIPTS.map(({ name, isModule }) => (
          <script defer type={isModule ? "module" : undefined} src={assetUrl(name)} />
        ))}
      </head>
      <body
        data-workspace={session?.actor?.workspace_id}
        data-address={address ?? clean}
        data-portal={portal && (wantsZone ? "wants-zone" : "")}
      >
        {children}
        <dialog id="dialog" aria-labelledby="dialog-title" />
        <div class="connection" role="status" />
      </body>
    </html>
  );
};

export const Brand: FC = () => {
  const { portal } = useVisit();
  const { name, logo_url } = portal?.branding ?? { name: "Waybill", logo_url: assetUrl("icon.svg") };
  return (
    <a class="brand" href={portal && !portal.session ? undefined : "/"}>
      {logo_url && <img src={logo_url} alt="" height={22} />}
      {name}
    </a>
  );
};

/** The frame of pages for those who are not signed in. */
export const Door: FC<PropsWithChildren<{ title: string; about?: string }>> = ({ title, about, children }) => (
  <Document title={title}>
    <main class="door stack">
      <Brand />
      <div class="card stack">
        <header class="heading">
          <div>
            <h1>{title}</h1>
            {about && <p>{about}</p>}
          </div>
        </header>
        {children}
      </div>
    </main>
  </Document>
);
