import type { Times } from "../db/clock.ts";
import type { ErrorCategory } from "../db/tables/cell/history.ts";
import { MINUTE_MS } from "../platform/time.ts";
import { alertAbout } from "./alerts.ts";
import { recoverAfterSuccess, recoverExhausted } from "./auto-recovery.ts";
import { markRowDue, reconcileLane } from "./lane.ts";
import { wakeResting } from "./leases.ts";
import type { Lane, Ledger } from "./ledger.ts";
import { isOrdered } from "./ordering/resources.ts";
import { PROBES_BEFORE_REST, probeWaitMs, probeWithNewEvent } from "./probes.ts";

/** A request whose failure counts toward the breaker. */
type Failure = {
  error_category: ErrorCategory | null;
  http_status: number | null;
  startedMs: number;
  /** Null for a batch. */
  deliveryId: string | null;
  probe: boolean;
  /** The request carried only alerts, and so must not raise more of them. */
  quiet: boolean;
};

/** An open breaker is reported after this long, or when a probe fails, so that a blip alerts nobody. */
const ALERT_AFTER_MS = MINUTE_MS;

function closeBreaker(ledger: Ledger, lane: Lane): void {
  const { nowMs } = ledger;
  const { breaker_until_ms, breaker_alerted } = lane;
  lane.breaker_until_ms = null;
  lane.breaker_alert_ms = null;
  lane.breaker_alerted = false;
  lane.failures_in_row = 0;
  lane.failing_since_ms = null;
  lane.failing_delivery_id = null;
  lane.failed_probes = 0;
  if (breaker_until_ms === null) return;
  if (lane.backlog > 0) {
    const probes = isOrdered(lane) ? 1 : PROBES_BEFORE_REST;
    ledger.tx.defer(wakeResting({ destinationId: lane.destination_id, probes, nowMs }));
    markRowDue(lane, nowMs);
  }
  reconcileLane(lane, ledger);
  if (breaker_alerted) alertAbout(ledger, lane, "breaker_closed", { backlog: lane.backlog });
}

export function recordSuccess(ledger: Ledger, lane: Lane, beganMs: number): void {
  recoverAfterSuccess(ledger, lane);
  lane.last_success_ms = ledger.nowMs;
  lane.success_began_ms = Math.max(lane.success_began_ms ?? 0, beganMs);
  closeBreaker(ledger, lane);
}

/**
 * Errors often come back faster than successes, so failures are not yet in a row while an older request is out.
 * One that hangs is waited for only until each of the lane's connections has failed once more.
 */
function awaitsOlderRequest({ leases, failing_since_ms, failures_in_row, destination }: Lane): boolean {
  if (failures_in_row >= destination.breaker.failures + destination.limits.concurrency) return false;
  return leases.some((lease) => lease.started_ms < (failing_since_ms ?? 0));
}

function openBreaker(lane: Lane, { probe, quiet }: Failure, times: Times): void {
  const { nowMs } = times;
  if (!probe) lane.failed_probes = 0;
  lane.breaker_until_ms = nowMs + probeWaitMs(lane);
  if (!quiet) lane.breaker_alert_ms = probe ? nowMs : nowMs + ALERT_AFTER_MS;
  // An event that came during the last of one event's failures is new too.
  const isAnotherDue = lane.backlog > 1 && (lane.due_ms ?? Infinity) <= nowMs;
  if (lane.failures_in_row > 1 && isAnotherDue) probeWithNewEvent(lane, nowMs);
  reconcileLane(lane, times);
}

function renewBreaker(lane: Lane, { startedMs, quiet }: Failure, nowMs: number): void {
  // Only `probeWithNewEvent` moves the time while a probe is out.
  const newEventWaits = lane.failing_delivery_id !== null && (lane.breaker_until_ms ?? 0) > startedMs;
  if (!newEventWaits) lane.breaker_until_ms = nowMs + probeWaitMs(lane);
  if (!lane.breaker_alerted && (!quiet || lane.breaker_alert_ms !== null)) lane.breaker_alert_ms = nowMs;
}

export function recordFailure(lane: Lane, failure: Failure, times: Times): void {
  const { nowMs } = times;
  const isOfOneEvent = lane.failures_in_row === 0 || lane.failing_delivery_id === failure.deliveryId;
  lane.failing_delivery_id = isOfOneEvent ? failure.deliveryId : null;
  lane.failures_in_row += 1;
  lane.failing_since_ms ??= nowMs;
  lane.last_error_category = failure.error_category;
  lane.last_http_status = failure.http_status;
  lane.success_size = null;
  if (lane.breaker_until_ms !== null) {
    // Only a probe renews it, not a test or a request that was already under way.
    if (failure.probe) renewBreaker(lane, failure, nowMs);
  } else if (lane.failures_in_row >= lane.destination.breaker.failures && !awaitsOlderRequest(lane)) {
    openBreaker(lane, failure, times);
  }
}

export function pauseLane(lane: Lane): void {
  lane.paused = true;
}

/** Also ends a receiver's `Retry-After` hold and closes the breaker. */
export function resumeLane(ledger: Ledger, lane: Lane): void {
  lane.paused = false;
  lane.held_until_ms = null;
  recoverExhausted(ledger, lane);
  closeBreaker(ledger, lane);
}
