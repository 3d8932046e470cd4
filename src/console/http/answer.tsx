/** @jsxImportSource hono/jsx */
import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { clientAddress, type Peers } from "../../accounts/client-address.ts";
import { readSession } from "../../accounts/sessions.ts";
import type { App } from "../../db/app.ts";
import { databaseNowMs } from "../../db/connection.ts";
import { Problem } from "../../platform/errors.ts";
import { problemOf } from "../../platform/outage.ts";
import { VisitContext } from "../ui/context.ts";
import { RefusalPage } from "../ui/refusal-page.tsx";
import { sessionToken, zoneOf } from "./cookies.ts";
import { readForm } from "./form-data.ts";
import { admit, refuseCrossSite, refuseOtherWorkspace, SECURITY_HEADERS } from "./guards.ts";
import { redirect } from "./redirect.ts";
import type { Answer, Route } from "./route.ts";
import { isHtmx, localPath, previousPage, type Site, type Visit, withQuery } from "./visit.ts";

const FAULT = { status: 500, message: "Waybill met a fault of its own. Its log has the place." } as const;

async function render(visit: Visit, answer: Answer, status?: ContentfulStatusCode): Promise<Response> {
  if (answer instanceof Response) return answer;
  const html = await (<VisitContext.Provider value={visit}>{answer}</VisitContext.Provider>).toString();
  return visit.c.html(html.startsWith("<html") ? `<!doctype html>${html}` : html, status);
}

function toSignIn(visit: Visit): Response {
  const { c, url } = visit;
  const isPage = c.req.method === "GET" && !isHtmx(visit);
  const next = isPage ? localPath(url.href, "/") : previousPage(visit, "/");
  return redirect(visit, withQuery("/login", { next: next === "/" ? undefined : next }));
}

function announce({ c }: Visit, { message, details }: { message: string; details?: Problem["details"] }): void {
  // A live region shows this in place of the page that comes with it.
  c.header("x-refusal", encodeURIComponent(message.slice(0, 300).toWellFormed()));
  if (details?.retry_after_seconds) c.header("retry-after", String(details.retry_after_seconds));
}

/** Who is asking is settled before a body is read. */
async function follow(route: Route, visit: Visit): Promise<Response> {
  const { app, c } = visit;
  const token = sessionToken(c);
  [visit.session, visit.nowMs] = await Promise.all([token ? readSession(app, token) : null, databaseNowMs(app.db)]);
  const { session } = visit;
  if (route.method === "POST") refuseCrossSite(visit);

  let admitted = visit;
  if (route.access !== "public") {
    if (!session) return toSignIn(visit);
    if (!session.actor && route.access === "viewer" && route.method === "GET") return redirect(visit, "/account");
    admitted = admit({ ...visit, session }, route.access);
  }

  try {
    using _room = await route.takeRoom?.(app, c.req.raw);
    if (route.method === "POST") admitted.form = await readForm(c.req.raw, route.maxBodyBytes);
    if (session && "actor" in admitted) refuseOtherWorkspace({ ...admitted, session });
    return await render(admitted, await route.handle(admitted));
  } catch (error) {
    // Shown again, the form of another workspace would name the present one, and so get through.
    const isCorrectable =
      error instanceof Problem && !["other_workspace", "forbidden", "not_found"].includes(error.code);
    if (!route.again || !isCorrectable) throw error;
    const refused = { ...admitted, refusal: error };
    announce(refused, error);
    return render(refused, await route.again(refused), error.status);
  }
}

export async function answer(app: App, site: Site, route: Route, c: Context): Promise<Response> {
  for (const [name, value] of Object.entries(SECURITY_HEADERS)) c.header(name, value);
  const visit: Visit = {
    app,
    site,
    c,
    url: new URL(c.req.url),
    session: null,
    address: clientAddress(app.settings, c.req.raw, c.env as Peers | undefined),
    zone: zoneOf(c),
    nowMs: Date.now(),
    form: new FormData(),
  };
  try {
    return await follow(route, visit);
  } catch (error) {
    const refusal = problemOf(error, app.log.child({ route: `${route.method} ${route.path}` })) ?? FAULT;
    announce(visit, refusal);
    return render(visit, <RefusalPage status={refusal.status} message={refusal.message} />, refusal.status);
  }
}
