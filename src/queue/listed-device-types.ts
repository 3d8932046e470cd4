import { and, eq, inArray, sql } from "drizzle-orm";
import { destinations } from "../db/tables/cell/destinations.ts";
import { workspaceState } from "../db/tables/cell/live.ts";
import type { Transaction } from "../db/transaction.ts";
import { DEVICE_TYPES } from "../events/event-type.ts";

/** The value of `listed_device_types` for a portal destination of this workspace. */
export function listedDeviceTypes(workspaceId: string | typeof destinations.workspace_id) {
  return sql`(select coalesce(json_agg(listed.type), '[]')::text
    from unnest(${sql.param(DEVICE_TYPES)}::text[]) as listed(type)
    where exists (select from platform_event_types p where p.name = listed.type)
      or exists (select from event_types e where e.workspace_id = ${workspaceId} and e.name = listed.type))`;
}

/**
 * To be called after the catalogue's entry `type` is written or deleted, in the same transaction. For the platform's
 * catalogue (no workspace) it takes every workspace's lock, which only the three device types cost.
 */
export async function relistDeviceTypes(tx: Transaction, type: string, workspaceId: string | null): Promise<void> {
  if (!DEVICE_TYPES.includes(type)) return;
  const { workspace_id } = workspaceState;
  await tx
    .select({ workspace_id })
    .from(workspaceState)
    .where(workspaceId ? eq(workspace_id, workspaceId) : undefined)
    .orderBy(workspace_id)
    .for("no key update");
  const isConcerned = and(
    eq(destinations.portal, true),
    workspaceId ? eq(destinations.workspace_id, workspaceId) : undefined,
  );
  await tx
    .update(destinations)
    .set({ listed_device_types: listedDeviceTypes(destinations.workspace_id) })
    .where(isConcerned);
  await tx
    .update(workspaceState)
    .set({ routing_version: sql`gen_random_uuid()` })
    .where(inArray(workspace_id, tx.select({ id: destinations.workspace_id }).from(destinations).where(isConcerned)));
}
