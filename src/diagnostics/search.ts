import { type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import type { ErrorCategory, Protocol, TerminalReason } from "../db/tables/history.ts";
import { eventIdOf, timeOfId } from "../events/ids.ts";
import { correlationOf } from "../history/log.ts";
import { keysOf, lookUpDeliveries } from "../history/look-up.ts";
import { type DeliveryStatus, deliveryFilter, selectionOf } from "../history/search/filter.ts";
import { findIds, intersect } from "../history/search/selection.ts";
import { inSnapshot, type Snapshot } from "../history/snapshot.ts";
import { uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso, isoOrNull } from "../platform/time.ts";
import { type Stoppage, stoppageOf, TEST_DUE_MS } from "../queue/lane.ts";
import { readLanes } from "./live-state.ts";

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
  /** What keeps a pending delivery from leaving, even when it is due. */
  stopped_by: Stoppage | null;
  created_at: string;
  finished_at: string | null;
};

export const SearchQuery = v.strictObject({ ...deliveryFilter.entries, ...paging(uuid) });
export type SearchQuery = v.InferOutput<typeof SearchQuery>;

async function namesOf(db: Queries, query: SQL): Promise<Map<string | null, string>> {
  const rows = await db.execute<{ id: string; name: string }>(query);
  return new Map(rows.map(({ id, name }) => [id, name]));
}

/** In the order of `ids`. */
export async function readSummaries(snapshot: Snapshot, ids: string[]): Promise<DeliverySummary[]> {
  const { db, workspaceId, nowMs } = snapshot;
  const found = await lookUpDeliveries(snapshot, ids);
  const deviceIds = [...new Set(found.flatMap((delivery) => delivery.device_id ?? []))];
  const [destinationNames, deviceNames, lanes] = await Promise.all([
    namesOf(db, sql`select id, name from destinations where workspace_id = ${workspaceId}`),
    namesOf(db, sql`select id, name from ${keysOf(workspaceId, deviceIds)} join devices using (workspace_id, id)`),
    readLanes(snapshot),
  ]);
  return found.map((delivery): DeliverySummary => {
    const { lease_id, due_ms } = delivery;
    const running = Number(lease_id !== null);
    const waits = due_ms !== null && !running;
    const lane = lanes.get(delivery.destination_id);
    const createdMs = timeOfId(delivery.id);
    return {
      id: delivery.id,
      event_id: eventIdOf(delivery.id),
      event_type: delivery.event_type,
      protocol: delivery.protocol,
      correlation_id: correlationOf(delivery.id, delivery.protocol, delivery.correlation_id),
      destination_id: delivery.destination_id,
      destination_name: destinationNames.get(delivery.destination_id) ?? null,
      device_id: delivery.device_id,
      device_name: deviceNames.get(delivery.device_id) ?? null,
      status: running ? "delivering" : delivery.status,
      error_category: delivery.error_category,
      terminal_reason: delivery.terminal_reason,
      attempt_count: delivery.attempt_count + running,
      cycle_attempt_count: delivery.cycle_attempt_count + running,
      next_attempt_at: waits ? iso(due_ms === TEST_DUE_MS ? createdMs : due_ms) : null,
      stopped_by: lane && waits && due_ms !== TEST_DUE_MS ? stoppageOf(lane, nowMs) : null,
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
