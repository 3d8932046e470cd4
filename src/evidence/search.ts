import { and, eq, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../db/app.ts";
import { destinations } from "../db/tables/destinations.ts";
import { devices } from "../db/tables/fleet.ts";
import { deliveries, type ErrorCategory, type Protocol, type TerminalReason } from "../db/tables/history.ts";
import { queue } from "../db/tables/live.ts";
import { type DeliveryStatus, deliveryFilter, selectionOf } from "../deliveries/filter.ts";
import { findIds, intersect } from "../deliveries/selection.ts";
import { inSnapshot, type Snapshot } from "../deliveries/snapshot.ts";
import { eventIdOf, readingEventId, timeOfId } from "../platform/ids.ts";
import { uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso, isoOrNull } from "./times.ts";

export type DeliverySummary = {
  id: string;
  event_id: string;
  event_type: string;
  protocol: Protocol;
  correlation_id: string | null;
  destination_id: string;
  destination_name: string | null;
  device_id: string | null;
  /** Null too when the device has been deleted. */
  device_name: string | null;
  status: DeliveryStatus;
  error_category: ErrorCategory | null;
  terminal_reason: TerminalReason | null;
  /** Both counts take in the running attempt. */
  attempt_count: number;
  cycle_attempt_count: number;
  next_attempt_at: string | null;
  created_at: string;
  finished_at: string | null;
};

export const SearchQuery = v.strictObject({ ...deliveryFilter.entries, ...paging(uuid) });
export type SearchQuery = v.InferOutput<typeof SearchQuery>;

export function correlationOf(row: { id: string; protocol: Protocol; correlation_id: string | null }): string | null {
  return row.protocol === "secure-v2" ? readingEventId(row.id, 0) : row.correlation_id;
}

/** In the order of `ids`. */
export async function readSummaries({ db, workspaceId }: Snapshot, ids: string[]): Promise<DeliverySummary[]> {
  const rows = await db
    .select({
      delivery: deliveries,
      destination_name: sql<string | null>`(select name from ${destinations} where id = deliveries.destination_id)`,
      device_name: sql<string | null>`(select name from ${devices} device
        where device.workspace_id = deliveries.workspace_id and device.id = deliveries.device_id)`,
      lease_id: queue.lease_id,
      due_ms: queue.due_ms,
    })
    .from(sql`unnest(${sql.param(ids)}::uuid[]) with ordinality wanted(id, place)`)
    .innerJoin(deliveries, and(eq(deliveries.workspace_id, workspaceId), eq(deliveries.id, sql`wanted.id`)))
    .leftJoin(queue, and(eq(queue.workspace_id, workspaceId), eq(queue.delivery_id, deliveries.id)))
    .orderBy(sql`wanted.place`);
  return rows.map(({ delivery, destination_name, device_name, lease_id, due_ms }): DeliverySummary => {
    const running = Number(lease_id !== null);
    const createdMs = timeOfId(delivery.id);
    return {
      id: delivery.id,
      event_id: eventIdOf(delivery.id),
      event_type: delivery.event_type,
      protocol: delivery.protocol,
      correlation_id: correlationOf(delivery),
      destination_id: delivery.destination_id,
      destination_name,
      device_id: delivery.device_id,
      device_name,
      status: running ? "delivering" : delivery.status,
      error_category: delivery.error_category,
      terminal_reason: delivery.terminal_reason,
      attempt_count: delivery.attempt_count + running,
      cycle_attempt_count: delivery.cycle_attempt_count + running,
      // A test's due time is 0.
      next_attempt_at: due_ms === null || running ? null : iso(Math.max(due_ms, createdMs)),
      created_at: iso(createdMs),
      finished_at: isoOrNull(delivery.finished_at),
    };
  });
}

/** Newest first. */
export async function searchDeliveries(app: App, actor: Actor, query: SearchQuery): Promise<Page<DeliverySummary>> {
  requireRole(actor, "viewer");
  const selection = intersect(selectionOf(actor.workspace_id, query), { before: query.cursor });
  return inSnapshot(app, actor.workspace_id, async (snapshot) => {
    const ids = await findIds(snapshot, selection, { newestFirst: true, limit: query.limit + 1 });
    return toPage(await readSummaries(snapshot, ids), query.limit, (delivery) => delivery.id);
  });
}
