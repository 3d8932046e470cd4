import { Hono } from "hono";
import type { App } from "../app.ts";
import { notFound } from "../platform/errors.ts";
import { answer } from "./http/answer.tsx";
import { serveAsset } from "./http/assets.ts";
import { page } from "./http/route.ts";
import type { Site } from "./http/visit.ts";
import { ROUTES } from "./routes.ts";

const nowhere = page("*", "public", () => {
  throw notFound("page");
});

/** Mount it last: it answers every path that is left. */
export function createConsole(app: App, site: Site): Hono {
  const routes = new Hono().get("/assets/:name", serveAsset);
  // The first match wins, and `/devices/new` must come before `/devices/:id`.
  for (const route of ROUTES.toSorted((a, b) => a.path.split(":").length - b.path.split(":").length)) {
    routes.on(route.method, route.path, (c) => answer(app, site, route, c));
  }
  return routes.all("*", (c) => answer(app, site, nowhere, c));
}
