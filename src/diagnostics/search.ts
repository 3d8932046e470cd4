import { eq, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { inSnapshotFor } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import type { ErrorCategory, Protocol, TerminalReason } from "../db/tables/cell/history.ts";
import { eventIdOf, timeOfId } from "../events/ids.ts";
import { correlationOf } from "../history/log.ts";
import { keysOf, lookUpDeliveries, type StoredDelivery } from "../history/look-up.ts";
import { type DeliveryStatus, deliveryFilter, selectionOf } from "../history/search/filter.ts";
import { findIds, intersect } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { type Resource, readDeviceNames, readSubjectsOf } from "../history/subjects.ts";
import { uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso, isoOrNull } from "../platform/time.ts";
import { type Stoppage, stoppageOf, TEST_DUE_MS } from "../queue/lane.ts";
import { PARKED_DUE_MS } from "../queue/ordering/resources.ts";
import { readLanes } from "./live-state.ts";

export type DeliverySummary = {
  id: string;
  event_id: string;
  event_type: string;
  protocol: Protocol;
  correlation_id: string | null;
  destination_id: string;
  destination_name: string | null;
  destination_removed: boolean;
  device_id: string | null;
  device_name: string | null;
  device_deleted: boolean;
  resource: Resource | null;
  status: DeliveryStatus;
  error_category: ErrorCategory | null;
  terminal_reason: TerminalReason | null;
  /** Both counts take in the running attempt. */
  attempt_count: number;
  cycle_attempt_count: number;
  next_attempt_at: string | null;
  /** What keeps a pending delivery from leaving, even when it is due. */
  stopped_by: Stoppage | null;
  created_at: string;
  finished_at: string | null;
  /** When the receiver last accepted it, whatever has become of a replay since. */
  last_delivered_at: string | null;
  dismissed_at: string | null;
};

export const SearchQuery = v.strictObject({ ...deliveryFilter.entries, ...paging(uuid) });
export type SearchQuery = v.InferOutput<typeof SearchQuery>;

/** By ID, for those with a row: when their last accepted attempt was answered. */
async function readArrivals(snapshot: Snapshot, all: StoredDelivery[]): Promise<Map<string, number | null>> {
  const ids = all.flatMap(({ id, cycle, status, implied }) =>
    !implied && (cycle > 1 || status === "delivered") ? id : [],
  );
  if (ids.length === 0) return new Map();
  const rows = await snapshot.db.execute<{ id: string; answered_ms: number | null }>(sql`
    select wanted.id, (
      select round(date_part('epoch', started_at) * 1000) + coalesce(elapsed_ms, 0) from attempts
      where workspace_id = wanted.workspace_id and delivery_id = wanted.id and outcome = 'delivered'
      order by number desc limit 1) as answered_ms
    from ${keysOf(snapshot.workspaceId, ids)}`);
  return new Map(rows.map(({ id, answered_ms }) => [id, answered_ms]));
}

/** In the order of `ids`. */
export async function readSummaries(snapshot: Snapshot, ids: string[]): Promise<DeliverySummary[]> {
  const { db, workspaceId, nowMs } = snapshot;
  const found = await lookUpDeliveries(snapshot, ids);
  const deviceIds = found.map((delivery) => delivery.device_id);
  const [named, deviceNames, lanes, subjects, arrivals] = await Promise.all([
    db
      .select({ id: destinations.id, name: destinations.name, removed_at: destinations.removed_at })
      .from(destinations)
      .where(eq(destinations.workspace_id, workspaceId)),
    readDeviceNames(snapshot, deviceIds),
    readLanes(snapshot),
    readSubjectsOf(snapshot, found),
    readArrivals(snapshot, found),
  ]);
  const destinationOf = new Map(named.map((destination) => [destination.id, destination]));
  return found.map((delivery): DeliverySummary => {
    const { lease_id, due_ms } = delivery;
    const running = Number(lease_id !== null);
    const waits = due_ms !== null && !running;
    const lane = lanes.get(delivery.destination_id);
    const destination = destinationOf.get(delivery.destination_id);
    const device = deviceNames.get(delivery.device_id);
    const packed = delivery.implied?.attempt;
    const createdMs = timeOfId(delivery.id);
    return {
      id: delivery.id,
      event_id: eventIdOf(delivery.id),
      event_type: delivery.event_type,
      protocol: delivery.protocol,
      correlation_id: correlationOf(delivery.id, delivery.protocol, delivery.correlation_id),
      destination_id: delivery.destination_id,
      destination_name: destination?.name ?? null,
      destination_removed: !destination || destination.removed_at !== null,
      device_id: delivery.device_id,
      device_name: device?.name ?? null,
      device_deleted: device?.deleted ?? false,
      resource: subjects.get(eventIdOf(delivery.id))?.resource ?? null,
      status: running ? "delivering" : delivery.status,
      error_category: delivery.error_category,
      terminal_reason: delivery.terminal_reason,
      attempt_count: delivery.attempt_count + running,
      cycle_attempt_count: delivery.cycle_attempt_count + running,
      next_attempt_at: waits && due_ms !== PARKED_DUE_MS ? iso(due_ms === TEST_DUE_MS ? createdMs : due_ms) : null,
      stopped_by: lane && waits && due_ms !== TEST_DUE_MS ? stoppageOf(lane, nowMs) : null,
      created_at: iso(createdMs),
      finished_at: isoOrNull(delivery.finished_at),
      last_delivered_at: isoOrNull(packed ? packed.started_ms + packed.elapsed_ms : arrivals.get(delivery.id)),
      dismissed_at: isoOrNull(delivery.dismissed_at),
    };
  });
}

/** Newest first. */
export async function searchDeliveries(app: App, actor: Actor, query: SearchQuery): Promise<Page<DeliverySummary>> {
  requireRole(actor, "portal_view");
  return inSnapshotFor(app, actor, async (snapshot) => {
    const selection = intersect(selectionOf(snapshot, query), { before: query.cursor });
    const ids = await findIds(snapshot, selection, { newestFirst: true, limit: query.limit + 1 });
    // Paged by ID first, since the portal's look-up may leave some out.
    const page = toPage(ids, query.limit, (id) => id);
    return { ...page, data: await readSummaries(snapshot, page.data) };
  });
}
