import { and, eq, type SQL, sql } from "drizzle-orm";
import { deliveries } from "../db/tables/history.ts";
import { queue } from "../db/tables/live.ts";
import type { Snapshot } from "./snapshot.ts";

export type StoredDelivery = typeof deliveries.$inferSelect & { lease_id: string | null; due_ms: number | null };

/**
 * A FROM item, `wanted`, of these keys. The workspace is a column of it and not a constant: given a constant that its
 * statistics have not seen, the planner may read the whole workspace instead of looking each key up.
 */
export function keysOf(workspaceId: string, ids: string[]): SQL {
  return sql`unnest(${sql.param(ids.map(() => workspaceId))}::uuid[], ${sql.param(ids)}::uuid[]) wanted(workspace_id, id)`;
}

/** With their queue rows' state, in the order of `ids`. IDs that are not the workspace's are left out. */
export async function lookUpDeliveries({ db, workspaceId }: Snapshot, ids: string[]): Promise<StoredDelivery[]> {
  const rows = await db
    .select({ delivery: deliveries, lease_id: queue.lease_id, due_ms: queue.due_ms })
    .from(keysOf(workspaceId, ids))
    .innerJoin(
      deliveries,
      and(eq(deliveries.workspace_id, sql`wanted.workspace_id`), eq(deliveries.id, sql`wanted.id`)),
    )
    .leftJoin(queue, and(eq(queue.workspace_id, deliveries.workspace_id), eq(queue.delivery_id, deliveries.id)));
  const byId = new Map(rows.map(({ delivery, ...queued }) => [delivery.id, { ...delivery, ...queued }]));
  return ids.flatMap((id) => byId.get(id) ?? []);
}
