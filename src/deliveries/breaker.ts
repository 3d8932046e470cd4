import { sql } from "drizzle-orm";
import { prepared } from "../db/statement.ts";
import type { ErrorCategory } from "../db/tables/history.ts";
import { newId } from "../platform/ids.ts";
import { alertAbout } from "./alerts.ts";
import { reconcileLane } from "./lane.ts";
import type { Lane, Ledger } from "./ledger.ts";

const value = sql.placeholder;
const startAutoRecovery = prepared<{ workspaceId: string; id: string; filter: string; fromMs: number }>(sql`
  insert into sweeps (workspace_id, id, filter, outage_from, actor_label)
  values (${value("workspaceId")}, ${value("id")}, ${value("filter")},
    to_timestamp(${value("fromMs")}::float8 / 1000), 'auto_recover')`);

/** `quiet` is for a verdict on a request that carried only alerts, which must not raise more of them. */
function closeBreaker(ledger: Ledger, lane: Lane, quiet: boolean): void {
  const fromMs = lane.failing_since_ms ?? ledger.nowMs;
  const wasTripped = lane.breaker_until_ms !== null;
  lane.breaker_until_ms = null;
  lane.failures_in_row = 0;
  lane.failing_since_ms = null;
  lane.changed = true;
  if (!wasTripped) return;
  reconcileLane(lane, ledger.nowMs);
  if (!quiet) alertAbout(ledger, lane, "breaker_closed", { backlog: lane.backlog });
  if (lane.destination.auto_recover) {
    const filter = JSON.stringify({ destination_id: lane.destination_id });
    ledger.tx.defer(startAutoRecovery({ workspaceId: lane.workspace_id, id: newId(ledger.nowMs), filter, fromMs }));
  }
}

export function recordSuccess(ledger: Ledger, lane: Lane, beganMs: number, quiet: boolean): void {
  lane.last_success_ms = ledger.nowMs;
  lane.success_began_ms = Math.max(lane.success_began_ms ?? 0, beganMs);
  closeBreaker(ledger, lane, quiet);
}

/**
 * Errors often come back faster than successes, so failures are not yet in a row while an older request is out.
 * One that hangs is waited for only until each of the lane's slots has failed once more.
 */
function awaitsOlderRequest({ leases, failing_since_ms, failures_in_row, destination }: Lane): boolean {
  if (failures_in_row >= destination.breaker.failures + destination.limits.concurrency) return false;
  return leases.some((lease) => lease.started_ms < (failing_since_ms ?? 0));
}

export function recordFailure(
  ledger: Ledger,
  lane: Lane,
  failure: { probe: boolean; quiet: boolean; error_category: ErrorCategory | null; http_status: number | null },
): void {
  const { failures, pause_seconds } = lane.destination.breaker;
  lane.failures_in_row += 1;
  lane.failing_since_ms ??= ledger.nowMs;
  lane.last_error_category = failure.error_category;
  lane.last_http_status = failure.http_status;
  lane.changed = true;
  const wasClosed = lane.breaker_until_ms === null;
  // Once it is open only a probe renews it, not a test or a request that was already under way.
  if (wasClosed ? lane.failures_in_row < failures || awaitsOlderRequest(lane) : !failure.probe) return;
  lane.breaker_until_ms = ledger.nowMs + pause_seconds * 1000;
  reconcileLane(lane, ledger.nowMs);
  if (wasClosed && !failure.quiet) {
    const { error_category, http_status } = failure;
    alertAbout(ledger, lane, "breaker_opened", {
      failures: lane.failures_in_row,
      error_category,
      http_status,
      pause_seconds,
    });
  }
}

export function pauseLane(lane: Lane): void {
  lane.paused = true;
  lane.changed = true;
}

/** Also ends a receiver's `Retry-After` hold and closes the breaker. */
export function resumeLane(ledger: Ledger, lane: Lane): void {
  lane.paused = false;
  lane.held_until_ms = null;
  closeBreaker(ledger, lane, false);
}
