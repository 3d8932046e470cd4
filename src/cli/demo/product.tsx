/** @jsxImportSource hono/jsx */
import { Hono } from "hono";
import { html } from "hono/html";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ApiClient } from "../simulate/api-client.ts";
import { LOOPBACK } from "./settings.ts";

export type Product = { url: string; stop(): Promise<void> };

const NAME = "Frostline";
const COLOR = "#0b7a5b";
const LOGO = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><rect width="24" height="24" rx="6" fill="${COLOR}"/><path d="M12 5v14M6 8.5l12 7M6 15.5l12-7" stroke="#fff" stroke-width="2" stroke-linecap="round"/></svg>`;
const SHIPMENT_TYPES = {
  "shipment.packed": "A shipment is on its pallets.",
  "shipment.dispatched": "A shipment has left the warehouse.",
  "shipment.delivered": "A shipment has arrived.",
};

function ProductPage({ portalUrl }: { portalUrl: string }): JSX.Element {
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="icon" href="data:," />
        <title>{NAME}: webhooks</title>
      </head>
      <body style="font: 1rem/1.5 system-ui; margin: 0; height: 100vh; display: grid; grid-template-rows: auto 1fr">
        <header style={`padding: 0.75rem 1.25rem; background: ${COLOR}; color: #fff`}>
          This bar stands for your product. Below it, in a frame, is the portal as your customer sees it.
        </header>
        <iframe title="Webhooks" src={portalUrl} allow="clipboard-write" style="border: 0; width: 100%; height: 100%" />
      </body>
    </html>
  );
}

/** The look and the catalogue. A visitor's changes to either are kept. */
async function furnishPortal(api: ApiClient): Promise<void> {
  if ((await api.list("/v1/event-types")).length > 0) return;
  const logo_url = `data:image/svg+xml;base64,${btoa(LOGO)}`;
  await api.call("PATCH", "/v1/portal-settings", { name: NAME, color: COLOR, logo_url });
  const example = { shipment: "SH-1042", cargo: "vaccines", pallets: 3 };
  for (const [type, description] of Object.entries(SHIPMENT_TYPES)) {
    await api.call("PUT", `/v1/event-types/${type}`, { description, example });
  }
}

/** A product's page, which opens a portal session for each visit and shows it in a frame. */
export async function startProduct(api: ApiClient): Promise<Product> {
  await furnishPortal(api);
  const routes = new Hono().get("/", async (c) => {
    const session = { actor: "customer@example.com", access: "manage", embed_origin: server.url.origin };
    const { url } = await api.call<{ url: string }>("POST", "/v1/portal-sessions", session);
    return c.html(html`<!doctype html>${<ProductPage portalUrl={url} />}`);
  });
  const server: Bun.Server<undefined> = Bun.serve({
    hostname: LOOPBACK,
    port: 0,
    development: false,
    fetch: routes.fetch,
  });
  return { url: server.url.origin, stop: () => server.stop(true) };
}
