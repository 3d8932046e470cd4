import type { Destination } from "../db/tables/cell/destinations.ts";
import { MINUTE_MS } from "../platform/time.ts";
import { stoppageOf } from "./lane.ts";
import type { LaneRow, WorkspaceRow } from "./ledger.ts";

/** A lane with its settings, whether it was loaded under the lock or from a snapshot. */
export type LaneState = LaneRow & { destination: Destination; workspace: WorkspaceRow };

/** The most events a second that the rate limits and the batch size let leave. */
export function limitPerSecond({ destination, workspace }: Pick<LaneState, "destination" | "workspace">): number {
  return Math.min(destination.limits.rate_per_second, workspace.rate_per_second) * destination.batch.max_events;
}

/** How many deliveries the lane's limits let leave in `spanMs`. */
export function workIn(lane: LaneState, spanMs = MINUTE_MS): number {
  return (limitPerSecond(lane) * spanMs) / 1000;
}

/** Paused, tripped or held, or more than `spanMs` from having sent what is due. */
export function isBehind(lane: LaneState, nowMs: number, spanMs = MINUTE_MS): boolean {
  if (stoppageOf(lane, nowMs) !== null) return true;
  return lane.backlog > workIn(lane, spanMs) || nowMs - (lane.due_ms ?? nowMs) > spanMs;
}
