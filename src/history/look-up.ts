import { and, eq, type SQL, sql } from "drizzle-orm";
import { deliveries } from "../db/tables/cell/history.ts";
import { queue } from "../db/tables/cell/live.ts";
import { eventIdOf, timeOfId } from "../events/ids.ts";
import { type Implied, readLiveSpans, routedTo, withStates } from "./implied.ts";
import { protocolOf, readEvents, typeOf } from "./log.ts";
import { showsDelivery } from "./portal-scope.ts";
import type { Snapshot } from "./snapshot.ts";

/** A delivery with its place in the queue. `implied` is set when it has no row, and this is what its row would say. */
export type StoredDelivery = Omit<typeof deliveries.$inferSelect, "undelivered" | "rare_attempts" | "backfill_mac"> & {
  lease_id: string | null;
  due_ms: number | null;
  implied?: Implied;
};

/**
 * A FROM item, `wanted`, of these keys. The workspace is a column of it and not a constant: given a constant that its
 * statistics have not seen, the planner may read the whole workspace instead of looking each key up.
 */
export function keysOf(workspaceId: string, ids: string[]): SQL {
  return sql`unnest(${sql.param(ids.map(() => workspaceId))}::uuid[], ${sql.param(ids)}::uuid[]) wanted(workspace_id, id)`;
}

function asStored({ workspaceId, nowMs }: Snapshot, implied: Implied): StoredDelivery {
  const { id, event, span, status, attempt, lease } = implied;
  const acceptedMs = timeOfId(id);
  const finishedMs = status === "skipped" ? acceptedMs : attempt?.finished_ms;
  return {
    workspace_id: workspaceId,
    id,
    destination_id: span.destination_id,
    device_id: event.device_id,
    protocol: protocolOf(event),
    event_type: typeOf(event),
    correlation_id: event.correlation_id,
    rendering: span.rendering,
    skipped_by: status === "skipped" ? span.rule : null,
    status: status === "delivering" ? "pending" : status,
    finished_at: finishedMs === undefined ? null : new Date(finishedMs),
    attempt_count: attempt ? 1 : 0,
    cycle_attempt_count: attempt ? 1 : 0,
    cycle: 1,
    manual_cycles: 0,
    auto_recovered: false,
    error_category: null,
    terminal_reason: null,
    dismissed_at: null,
    lease_id: lease?.id ?? null,
    due_ms: finishedMs === undefined ? Math.min(acceptedMs, nowMs) : null,
    implied,
  };
}

async function lookUpImplied(snapshot: Snapshot, ids: string[]): Promise<StoredDelivery[]> {
  if (ids.length === 0) return [];
  const [events, spans] = await Promise.all([readEvents(snapshot, ids.map(eventIdOf)), readLiveSpans(snapshot)]);
  const wanted = new Set(ids);
  const routed = [...events.values()].flatMap((event) => routedTo(event, spans)).filter(({ id }) => wanted.has(id));
  return (await withStates(snapshot, routed)).map((implied) => asStored(snapshot, implied));
}

/** In the order of `ids`. IDs that are not the workspace's are left out. */
export async function lookUpDeliveries(snapshot: Snapshot, ids: string[]): Promise<StoredDelivery[]> {
  const rows = await snapshot.db
    .select({ delivery: deliveries, lease_id: queue.lease_id, due_ms: queue.due_ms })
    .from(keysOf(snapshot.workspaceId, ids))
    .innerJoin(
      deliveries,
      and(eq(deliveries.workspace_id, sql`wanted.workspace_id`), eq(deliveries.id, sql`wanted.id`)),
    )
    .leftJoin(queue, and(eq(queue.workspace_id, deliveries.workspace_id), eq(queue.delivery_id, deliveries.id)));
  const byId = new Map<string, StoredDelivery>(
    rows.map(({ delivery, ...queued }) => [delivery.id, { ...delivery, ...queued }]),
  );
  const rowless = ids.filter((id) => !byId.has(id));
  for (const delivery of await lookUpImplied(snapshot, rowless)) byId.set(delivery.id, delivery);
  return ids.flatMap((id) => byId.get(id) ?? []).filter((delivery) => showsDelivery(snapshot, delivery));
}
