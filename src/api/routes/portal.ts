import * as v from "valibot";
import {
  createPortalSession,
  listPortalSessions,
  NewPortalSession,
  revokePortalSession,
} from "../../accounts/portal/sessions.ts";
import { getPortalSettings, PortalSettingsChanges, updatePortalSettings } from "../../accounts/portal/settings.ts";
import { PORTAL_ACCESS } from "../../db/tables/cell/portal.ts";
import { PageQuery } from "../../platform/paging.ts";
import { Id, listOf, type Route, route, Time } from "../route.ts";

const PortalSession = v.object({
  id: Id,
  actor: v.string(),
  access: v.picklist(PORTAL_ACCESS),
  embed_origin: v.nullable(v.string()),
  created_by: v.pipe(v.string(), v.description("The key or member that made it. The session ends with them.")),
  created_at: Time,
  expires_at: Time,
});

const ownOrNull = v.pipe(v.nullable(v.string()), v.description("Null follows the installation's setting."));
const PortalSettings = v.object({ name: ownOrNull, logo_url: ownOrNull, color: ownOrNull });

export const portalRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/portal-sessions",
    access: "admin",
    summary: "Open the portal for a customer",
    description: "Whoever has the URL has the session, and it is shown this once. The session ends with this key.",
    body: NewPortalSession,
    status: 201,
    response: v.object({ ...PortalSession.entries, url: v.string() }),
    handle: ({ app, actor, publicUrl, body }) => createPortalSession(app, actor, publicUrl, body),
  }),
  route({
    method: "GET",
    path: "/v1/portal-sessions",
    access: "admin",
    summary: "List the portal sessions that have not ended, newest first",
    query: PageQuery,
    response: listOf(PortalSession),
    handle: ({ app, actor, query }) => listPortalSessions(app, actor, query),
  }),
  route({
    method: "DELETE",
    path: "/v1/portal-sessions/{id}",
    access: "admin",
    summary: "Revoke a portal session",
    handle: ({ app, actor, params }) => revokePortalSession(app, actor, params.id),
  }),
  route({
    method: "GET",
    path: "/v1/portal-settings",
    access: "viewer",
    summary: "Read the portal's name, logo and colour",
    response: PortalSettings,
    handle: ({ app, actor }) => getPortalSettings(app, actor),
  }),
  route({
    method: "PATCH",
    path: "/v1/portal-settings",
    access: "admin",
    summary: "Change the portal's name, logo or colour",
    description: "What is left out keeps its value. Null returns to the installation's.",
    body: PortalSettingsChanges,
    response: PortalSettings,
    handle: ({ app, actor, body }) => updatePortalSettings(app, actor, body),
  }),
];
