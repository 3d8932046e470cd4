import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { SignedIn } from "../../accounts/sessions.ts";
import { isZone } from "../ui/zones.ts";
import type { Visit } from "./visit.ts";

const SESSION = "waybill_session";
const NOTICE = "waybill_notice";
const BROWSER_ZONE = "waybill_browser_zone";

export type Notice = { text: string; tone: "good" | "warn" };

/** A browser's Origin tells the scheme that it uses, whatever proxy stands between. */
function isHttps({ c, site }: Visit): boolean {
  const origin = c.req.header("origin");
  if (origin) return origin.startsWith("https:");
  return c.req.header("x-forwarded-proto") === "https" || site.publicUrl.startsWith("https:");
}

function keep(visit: Visit, name: string, value: string, maxAge: number): void {
  setCookie(visit.c, name, value, { path: "/", httpOnly: true, sameSite: "Lax", secure: isHttps(visit), maxAge });
}

export function sessionToken(c: Context): string | undefined {
  return getCookie(c, SESSION);
}

export function keepSession(visit: Visit, { token, expires_at }: SignedIn): void {
  keep(visit, SESSION, token, Math.round((expires_at.getTime() - visit.nowMs) / 1000));
}

export function dropSession(visit: Visit): void {
  keep(visit, SESSION, "", 0);
}

/** For the page that follows a redirect. The text is cut so that the cookie fits, whatever its characters. */
export function leaveNotice(visit: Visit, { tone, text }: Notice): void {
  keep(visit, NOTICE, tone + Buffer.from(text.slice(0, 900)).toString("base64url"), 60);
}

export function takeNotice(c: Context): Notice | undefined {
  const [, tone, encoded] = /^(good|warn)(.+)$/.exec(getCookie(c, NOTICE) ?? "") ?? [];
  if (!encoded) return undefined;
  deleteCookie(c, NOTICE, { path: "/" });
  return { tone: tone as Notice["tone"], text: Buffer.from(encoded, "base64url").toString() };
}

/** The zone that a user chose is kept with their account, so it never passes to the browser's next user. */
export function zoneOf(c: Context, chosen?: string | null): string {
  return [chosen ?? undefined, getCookie(c, BROWSER_ZONE)].find(isZone) ?? "UTC";
}
