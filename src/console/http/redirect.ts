import { leaveNotice, type Notice } from "./cookies.ts";
import { portalAddress } from "./portal.ts";
import { isHtmx, type Visit } from "./visit.ts";

/** htmx would follow a plain redirect and put the next page inside this one. */
export function redirect(visit: Visit, path: string, notice?: string | Notice): Response {
  const { c, portal } = visit;
  const toned: Notice | undefined = typeof notice === "string" ? { tone: "good", text: notice } : notice;
  if (toned && !portal) leaveNotice(visit, toned);
  const address = portal ? portalAddress(portal, path, toned) : path;
  return isHtmx(visit) ? c.body(null, 204, { "hx-redirect": address }) : c.redirect(address, 303);
}
