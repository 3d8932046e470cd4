import type { LaneRow } from "../deliveries/ledger.ts";
import { type Advice, advice, causeOf } from "./advice.ts";

export const STOPPAGES = ["paused", "breaker_open", "held"] as const;
export type Stoppage = (typeof STOPPAGES)[number];

/** Why nothing leaves for a destination although a worker runs, if that is so. */
export function stoppageOf(lane: LaneRow, nowMs: number): Stoppage | null {
  if (lane.paused) return "paused";
  if (lane.breaker_until_ms !== null) return "breaker_open";
  return (lane.held_until_ms ?? 0) > nowMs ? "held" : null;
}

export function adviceOnStoppage(stoppage: Stoppage, lane: LaneRow): Advice {
  switch (stoppage) {
    case "paused":
      return advice(stoppage, "resume", "The destination is paused. Events queue until it is resumed.");
    case "breaker_open":
      return advice(
        stoppage,
        "test",
        "The breaker has stopped this destination after failures in a row.",
        lane.last_error_category ? causeOf(lane.last_error_category, lane.last_http_status).text : "",
        "A probe goes out by itself, and a successful test restarts it at once. Waiting costs no attempts.",
      );
    case "held":
      return advice(
        stoppage,
        "resume",
        "The receiver asked for a break with Retry-After. Sending restarts by itself, or at once if you resume it.",
      );
  }
}
