import type { LaneRow } from "../deliveries/ledger.ts";
import { type Advice, advice, causeOf } from "./advice.ts";

/** Why nothing leaves for a destination although a worker runs, if that is so. */
export function stoppageOf(lane: LaneRow, nowMs: number): Advice | null {
  if (lane.paused) return advice("paused", "resume", "The destination is paused. Events queue until it is resumed.");
  if (lane.breaker_until_ms !== null) {
    return advice(
      "breaker_open",
      "test",
      "The breaker has stopped this destination after failures in a row.",
      lane.last_error_category ? causeOf(lane.last_error_category, lane.last_http_status).text : "",
      "A probe goes out by itself, and a successful test restarts it at once. Waiting costs no attempts.",
    );
  }
  if ((lane.held_until_ms ?? 0) <= nowMs) return null;
  return advice(
    "held",
    "resume",
    "The receiver asked for a break with Retry-After. Sending restarts by itself, or at once if you resume it.",
  );
}
