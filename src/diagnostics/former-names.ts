import { and, eq, isNotNull, sql } from "drizzle-orm";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { seenDestinations } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { collated, containsText, nameOrder } from "../db/names.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import { inSnapshot, type Snapshot } from "../history/snapshot.ts";

// History outlives devices and destinations. These are the names by which it can still be searched.

export type Former = { id: string; name: string };
type DeletedDevice = Former & { external_id: string | null };

const MOST_LISTED = 300;

/**
 * In order of name. `search` is an ID, or part of a name or external ID.
 * Devices that version 0.1.0 deleted have no name, and are left out.
 */
export async function readDeletedDevices(
  { db, workspaceId, log }: Snapshot,
  limit: number,
  search?: string,
): Promise<DeletedDevice[]> {
  const matches = search
    ? sql`${containsText(sql`l.name`, search)} or ${containsText(sql`l.external_id`, search)}
      or l.device_id::text = ${search.toLowerCase()}`
    : sql`true`;
  const rows = await db.execute<DeletedDevice>(sql`
    select * from (
      select distinct on (l.device_id) l.device_id as id, l.name, l.external_id from (
        select * from device_labels l where l.workspace = ${log.workspace} and l.name <> '' and (${matches})
          and not exists (select from devices where workspace_id = ${workspaceId} and id = l.device_id offset 0)
        offset 0) l
      order by l.device_id, l.number desc) gone
    order by ${collated(sql`gone.name`)}, id limit ${limit}`);
  return [...rows];
}

export function listDeletedDevices(app: App, actor: Actor): Promise<Former[]> {
  requireRole(actor, "viewer");
  return inSnapshot(app, actor.workspace_id, (snapshot) => readDeletedDevices(snapshot, MOST_LISTED));
}

export function listRemovedDestinations(app: App, actor: Actor): Promise<Former[]> {
  requireRole(actor, "portal_view");
  return app.db
    .select({ id: destinations.id, name: destinations.name })
    .from(destinations)
    .where(
      and(
        eq(destinations.workspace_id, actor.workspace_id),
        isNotNull(destinations.removed_at),
        seenDestinations(actor),
      ),
    )
    .orderBy(nameOrder(destinations))
    .limit(MOST_LISTED);
}
