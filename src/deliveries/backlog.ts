import { reserveRoom } from "./ceiling.ts";
import { markWaiting, stoppageOf, touch } from "./lane.ts";
import type { Lane } from "./ledger.ts";

/** What waits in a stopped lane counts against the outage reserve. */
export function isInOutage(lane: Lane, nowMs: number): boolean {
  return stoppageOf(lane, nowMs) !== null;
}

function setReserved(lane: Lane, reserved: number): void {
  lane.workspace.reserved += reserved - lane.reserved;
  lane.reserved = reserved;
  touch(lane);
}

export function addToBacklog(lane: Lane, dueMs: number, nowMs: number): void {
  lane.backlog += 1;
  lane.workspace.backlog += 1;
  if (isInOutage(lane, nowMs) && reserveRoom(lane.workspace) > 0) setReserved(lane, lane.reserved + 1);
  markWaiting(lane, dueMs);
}

export function removeFromBacklog(lane: Lane): void {
  lane.backlog -= 1;
  lane.workspace.backlog -= 1;
  setReserved(lane, Math.min(lane.reserved, lane.backlog));
  if (lane.backlog === 0) lane.due_ms = null;
}

export function reconcileReserve(lane: Lane, nowMs: number): void {
  // What queued before the outage was noticed moves too, or it could keep the ceiling full for every other lane.
  const movable = Math.min(lane.backlog - lane.reserved, reserveRoom(lane.workspace));
  if (movable > 0 && isInOutage(lane, nowMs)) setReserved(lane, lane.reserved + movable);
}
