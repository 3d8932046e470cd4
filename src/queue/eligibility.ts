import { eq, sql } from "drizzle-orm";
import { type Destination, destinations } from "../db/tables/cell/destinations.ts";
import { TEST_TYPE } from "../events/event.ts";
import { eventIdOf } from "../events/ids.ts";
import { isErased } from "../history/erased.ts";
import { readEvents } from "../history/log.ts";
import { lookUpDeliveries, type StoredDelivery } from "../history/look-up.ts";
import { MAX_MANUAL_CYCLES } from "../history/search/failures.ts";
import { type DeliveryFilter, type DeliveryStatus, destinationsIn, selectionOf } from "../history/search/filter.ts";
import type { ImpliedFilter } from "../history/search/implied-search.ts";
import * as streams from "../history/search/index-scans.ts";
import { intersect, type Selection } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { closedReason } from "./lane.ts";

export const RECOVERY_ACTIONS = ["retry", "replay", "cancel"] as const;
export type RecoveryAction = (typeof RECOVERY_ACTIONS)[number];

export const RETRIED_STATUSES = ["failed", "cancelled", "skipped"] as const;
export type RetriedStatus = (typeof RETRIED_STATUSES)[number];

const TAKES: Record<RecoveryAction, readonly DeliveryStatus[]> = {
  retry: RETRIED_STATUSES,
  replay: ["delivered"],
  cancel: ["pending"],
};

export const OBSTACLES = {
  not_found: "There is no such delivery.",
  wrong_status: "Retry takes failed, cancelled and skipped deliveries, replay delivered ones, and cancel pending ones.",
  payload_expired: "Its payload has expired, so it can't be sent again.",
  payload_erased: "Its payload has been erased, so it can't be sent again.",
  destination_disabled: "Its destination is disabled.",
  destination_removed: "Its destination has been removed.",
  cycle_limit: `It has used its ${MAX_MANUAL_CYCLES} manual cycles.`,
  rule_unchanged: "The rule that skipped it has not changed.",
  ceiling: "The workspace has no room for it under max_pending.",
};
export type ObstacleCode = keyof typeof OBSTACLES;

/** All that decides what can be done with a delivery. */
export type Standing = Omit<StoredDelivery, "status"> & {
  status: DeliveryStatus;
  destination: Destination;
  /** Null once the payload has expired or been erased. */
  envelope_bytes: number | null;
  erased: boolean;
};

/** In the order of `ids`. */
export async function readStandings(snapshot: Snapshot, ids: string[]): Promise<Standing[]> {
  const { db, workspaceId, firstLiveId } = snapshot;
  const [found, all] = await Promise.all([
    lookUpDeliveries(snapshot, ids),
    db.select().from(destinations).where(eq(destinations.workspace_id, workspaceId)),
  ]);
  const events = await readEvents(
    snapshot,
    found.flatMap(({ id, implied }) => (implied || id < firstLiveId ? [] : eventIdOf(id))),
  );
  const destinationOf = new Map(all.map((destination) => [destination.id, destination]));
  return found.flatMap((delivery): Standing[] => {
    const destination = destinationOf.get(delivery.destination_id);
    const event = delivery.implied?.event ?? events.get(eventIdOf(delivery.id));
    // An event whose payload had expired before its conversion has no bytes.
    const envelope_bytes = event?.envelope_bytes && delivery.id >= firstLiveId ? event.envelope_bytes : null;
    const status = delivery.lease_id ? "delivering" : delivery.status;
    const erased = event !== undefined && isErased(snapshot.app, workspaceId, event);
    return destination ? [{ ...delivery, status, destination, envelope_bytes, erased }] : [];
  });
}

/** The ceiling aside, which concerns a request as a whole. */
export function obstaclesTo(action: RecoveryAction, standing: Standing): ObstacleCode[] {
  const { status, destination } = standing;
  const isTaken = TAKES[action].includes(status);
  if (action === "cancel" || !isTaken) return isTaken ? [] : ["wrong_status"];
  const found: (ObstacleCode | false | null)[] = [
    standing.envelope_bytes === null && (standing.erased ? "payload_erased" : "payload_expired"),
    closedReason(destination),
    standing.manual_cycles >= MAX_MANUAL_CYCLES && "cycle_limit",
    standing.skipped_by === JSON.stringify(destination.rule) && "rule_unchanged",
  ];
  return found.filter((code) => typeof code === "string");
}

export const HAS_MANUAL_CYCLE: Partial<Selection> = { where: [sql`d.manual_cycles < ${MAX_MANUAL_CYCLES}`] };

function byEarlierRule(filter: ImpliedFilter): ImpliedFilter {
  return {
    ...filter,
    lanes: (span) => span.is_open && span.rule !== span.present_rule && (filter.lanes?.(span) ?? true),
  };
}

/**
 * What a retry in bulk may take: what `obstaclesTo` allows, but for tests and dismissed failures.
 * The filter's own status is ignored, and the cycle limit left out.
 */
export function retryable(snapshot: Snapshot, filter: DeliveryFilter, statuses: RetriedStatus[]): Selection {
  const { workspaceId } = snapshot;
  const open = destinationsIn(workspaceId, filter, sql`t.enabled and t.removed_at is null`);
  const ofStatus = {
    failed: streams.undelivered(open, "failed"),
    cancelled: streams.undelivered(open, "cancelled"),
    skipped: streams.skipped(open, { byEarlierRules: true }),
  };
  // The streams below keep to the filter's destination already.
  return intersect(selectionOf(snapshot, { ...filter, status: undefined, destination_id: undefined }), {
    from: snapshot.firstLiveId,
    implied: statuses.includes("skipped")
      ? selectionOf(snapshot, { ...filter, status: "skipped" }).implied.map(byEarlierRule)
      : [],
    where: [
      sql`d.status = any(${sql.param(statuses)}::text[])`,
      sql`d.event_type <> ${TEST_TYPE} and d.dismissed_at is null`,
      sql`d.destination_id = any(array(select t.id from ${open}))`,
      sql`d.skipped_by is null or d.skipped_by is distinct from (select rule from destinations where id = d.destination_id)`,
    ],
    streams: [streams.together(...statuses.map((status) => ofStatus[status]))],
  });
}
