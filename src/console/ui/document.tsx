/** @jsxImportSource hono/jsx */
import type { FC, PropsWithChildren } from "hono/jsx";
import { assetUrl, SCRIPTS } from "../http/assets.ts";
import { useVisit } from "./context.ts";

// A refresh must not close what the reader has opened.
const HTMX_CONFIG = JSON.stringify({
  includeIndicatorCSS: false,
  history: false,
  morphIgnore: ["data-htmx-powered", "open"],
});

/** `address` replaces the one in the browser, for a page that answers a form. */
export const Document: FC<PropsWithChildren<{ title: string; address?: string }>> = ({ title, address, children }) => (
  <html lang="en">
    <head>
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <meta name="htmx-config" content={HTMX_CONFIG} />
      <title>{title} · Waybill</title>
      <link rel="icon" href={assetUrl("icon.svg")} />
      <link rel="stylesheet" href={assetUrl("console.css")} />
      {SCRIPTS.map(({ name, isModule }) => (
        <script defer type={isModule ? "module" : undefined} src={assetUrl(name)} />
      ))}
    </head>
    <body data-workspace={useVisit().session?.actor?.workspace_id} data-address={address}>
      {children}
      <dialog id="dialog" aria-labelledby="dialog-title" />
      <div class="connection" role="status" />
    </body>
  </html>
);

export const Brand: FC = () => (
  <a class="brand" href="/">
    <img src={assetUrl("icon.svg")} alt="" width={22} height={22} />
    Waybill
  </a>
);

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
