import { leaveNotice, type Notice } from "./cookies.ts";
import { isHtmx, type Visit } from "./visit.ts";

/** htmx would follow a plain redirect and put the next page inside this one. */
export function redirect(visit: Visit, path: string, notice?: string | Notice): Response {
  if (notice) leaveNotice(visit, typeof notice === "string" ? { tone: "good", text: notice } : notice);
  return isHtmx(visit) ? visit.c.body(null, 204, { "hx-redirect": path }) : visit.c.redirect(path, 303);
}
