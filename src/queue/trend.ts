import { MINUTE_MS } from "../platform/time.ts";
import type { LaneRow } from "./ledger.ts";

// A backlog's growth is the slope from a mark on the lane (`trend_ms`, `trend_backlog`) to the present. The mark is set
// when an empty lane gets work, and then trails the present by one to two minutes.

/** A burst says little about a rate, so it is spread over at least this long. */
const SHORTEST_SPAN_MS = 5000;
const LONGEST_SPAN_MS = 2 * MINUTE_MS;

export function restartTrend(lane: LaneRow, nowMs: number): void {
  lane.trend_ms = nowMs;
  lane.trend_backlog = lane.backlog;
}

/** To be called before the backlog grows. */
export function advanceTrend(lane: LaneRow, nowMs: number): void {
  const spanMs = nowMs - lane.trend_ms;
  if (lane.backlog === 0 || spanMs < 0) {
    restartTrend(lane, nowMs);
  } else if (spanMs > LONGEST_SPAN_MS) {
    lane.trend_backlog = lane.backlog - Math.trunc((grownBy(lane) * MINUTE_MS) / spanMs);
    lane.trend_ms = nowMs - MINUTE_MS;
  }
}

export function grownBy(lane: LaneRow): number {
  return lane.backlog - lane.trend_backlog;
}

/** Deliveries a second. It is 0 for a backlog that shrinks. */
export function growthPerSecond(lane: LaneRow, nowMs: number): number {
  const spanMs = nowMs - lane.trend_ms;
  // Any delivery queued in the last minute would have moved a mark this old.
  if (spanMs > LONGEST_SPAN_MS + MINUTE_MS) return 0;
  return (Math.max(0, grownBy(lane)) * 1000) / Math.max(spanMs, SHORTEST_SPAN_MS);
}
