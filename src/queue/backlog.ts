import { isBehind } from "./behind.ts";
import { countedBacklog, reserveRoom } from "./ceiling.ts";
import type { Lane } from "./ledger.ts";
import { advanceTrend } from "./trend.ts";

// A lane's backlog has three parts: `presence`, `reserved`, and the rest, which counts against the ceiling.
// The parts are counts only. No delivery belongs to one of them.

function adjust(lane: Lane, counter: "backlog" | "reserved" | "presence", by: number): void {
  if (by === 0) return;
  lane[counter] += by;
  lane.workspace[counter] += by;
}

/** Moves all that a lane has queued to the reserve once it is behind, as far as there is room. */
export function reconcileReserve(lane: Lane, nowMs: number): void {
  const movable = Math.min(countedBacklog(lane), reserveRoom(lane.workspace));
  if (movable > 0 && isBehind(lane, nowMs)) adjust(lane, "reserved", movable);
}

export function addToBacklog(lane: Lane, count: number, nowMs: number, isPresence = false): void {
  advanceTrend(lane, nowMs);
  adjust(lane, "backlog", count);
  if (isPresence) adjust(lane, "presence", count);
  reconcileReserve(lane, nowMs);
}

/**
 * The reserve drains last, so that room under the ceiling comes back first. `presence` drains while it is the larger
 * part: sooner would keep readings out, and later would let it pile up in a lane that never empties.
 */
export function removeFromBacklog(lane: Lane): void {
  if (2 * lane.presence > lane.backlog) adjust(lane, "presence", -1);
  else if (countedBacklog(lane) <= 0) adjust(lane, "reserved", -1);
  adjust(lane, "backlog", -1);
  if (lane.backlog > 0) return;
  lane.due_ms = null;
  lane.rows_due_ms = null;
  lane.cursor = lane.log_until;
}
