import { forbidden, requireRole } from "../../accounts/actor.ts";
import { conflict } from "../../platform/errors.ts";
import type { Access } from "./route.ts";
import type { MemberVisit, OperatorVisit, UserVisit, Visit } from "./visit.ts";

/** `image` and `style` are one further source each. */
export function contentPolicy({
  ancestors,
  image,
  style,
}: {
  ancestors: string;
  image?: string;
  style?: string;
}): string {
  const and = (source?: string): string => (source ? ` ${source}` : "");
  return (
    `default-src 'none'; script-src 'self'; style-src 'self'${and(style)}; img-src 'self' data:${and(image)}; ` +
    `connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors ${ancestors}`
  );
}

export const SECURITY_HEADERS = {
  "content-security-policy": contentPolicy({ ancestors: "'none'" }),
  // With `no-referrer`, browsers would send `Origin: null` with our own forms.
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "cross-origin-opener-policy": "same-origin",
  "cache-control": "no-store",
};

/** Browsers send at least one of these headers with every POST. A program sends neither, and has no victim's cookie. */
function isCrossSite({ c, url, site }: Visit): boolean {
  const relation = c.req.header("sec-fetch-site");
  if (relation) return relation !== "same-origin" && relation !== "none";
  const origin = c.req.header("origin");
  return origin !== undefined && origin !== site.publicUrl && URL.parse(origin)?.host !== url.host;
}

export function refuseCrossSite(visit: Visit): void {
  if (isCrossSite(visit)) throw forbidden("This form was sent from another site, so nothing was done.");
}

/** The visit with what its access level adds. */
export function admit(visit: UserVisit, access: Exclude<Access, "public">): UserVisit | MemberVisit | OperatorVisit {
  const { actor, operator } = visit.session;
  if (access === "user") return visit;
  if (access === "operator") {
    if (!operator) throw forbidden("This needs the operator of this installation.");
    return { ...visit, operator };
  }
  if (!actor) throw forbidden("You are not a member of any workspace.");
  requireRole(actor, access);
  return { ...visit, actor };
}

/** The session follows the latest switch, while each page names the workspace that it was drawn for. */
export function refuseOtherWorkspace({ c, form, session }: UserVisit): void {
  const named = c.req.method === "POST" ? form.get("workspace") : c.req.header("x-workspace");
  if (named === undefined || named === session.actor?.workspace_id) return;
  throw conflict(
    "This page belongs to a workspace that you have since left or switched from, so nothing was done. " +
      "Switch back, or load the page again.",
    "other_workspace",
  );
}
