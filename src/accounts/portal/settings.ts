import { eq } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../../app.ts";
import type { Queries } from "../../db/connection.ts";
import { portalSettings } from "../../db/tables/cell/portal.ts";
import { BRANDING_FIELDS, type Branding } from "../../platform/branding.ts";
import { type Actor, requireRole } from "../actor.ts";
import { authorizedTransaction } from "../authorized-transaction.ts";

export const PortalSettingsChanges = v.strictObject({
  name: v.nullish(BRANDING_FIELDS.name),
  logo_url: v.nullish(BRANDING_FIELDS.logo_url),
  color: v.nullish(BRANDING_FIELDS.color),
});

/** Null follows the installation's setting. */
export type PortalSettings = Record<keyof Branding, string | null>;

async function readSettings(db: Queries, workspaceId: string): Promise<PortalSettings> {
  const { name, logo_url, color } = portalSettings;
  const [own] = await db
    .select({ name, logo_url, color })
    .from(portalSettings)
    .where(eq(portalSettings.workspace_id, workspaceId));
  return own ?? { name: null, logo_url: null, color: null };
}

export async function readBranding({ db, settings: { portal } }: App, workspaceId: string): Promise<Branding> {
  const { name, logo_url, color } = await readSettings(db, workspaceId);
  return { name: name ?? portal.name, logo_url: logo_url ?? portal.logo_url, color: color ?? portal.color };
}

export async function getPortalSettings(app: App, actor: Actor): Promise<PortalSettings> {
  requireRole(actor, "viewer");
  return readSettings(app.db, actor.workspace_id);
}

export function updatePortalSettings(
  app: App,
  actor: Actor,
  changes: Partial<PortalSettings>,
): Promise<PortalSettings> {
  const { workspace_id } = actor;
  return authorizedTransaction(app, actor, "admin", async ({ tx, audit }) => {
    const before = await readSettings(tx, workspace_id);
    const after = { ...before, ...changes };
    const changed = (Object.keys(before) as (keyof PortalSettings)[]).filter((key) => before[key] !== after[key]);
    if (changed.length === 0) return before;
    await tx
      .insert(portalSettings)
      .values({ workspace_id, ...after })
      .onConflictDoUpdate({ target: portalSettings.workspace_id, set: after });
    const details = { changed, name: after.name, color: after.color };
    audit("portal_settings.updated", { type: "workspace", id: workspace_id }, details);
    return after;
  });
}
