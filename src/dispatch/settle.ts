import type { TerminalReason } from "../db/tables/history.ts";
import type { Lease } from "../db/tables/live.ts";
import { removeFromBacklog } from "../deliveries/backlog.ts";
import { recordFailure, recordSuccess } from "../deliveries/breaker.ts";
import { countDeadLetter } from "../deliveries/finish.ts";
import { closedReason, laneClockMs, markWaiting, removeLease, TEST_DUE_MS } from "../deliveries/lane.ts";
import {
  type FinishedAttempt,
  type Member,
  type Released,
  readLeased,
  recordAttempts,
  releaseRows,
} from "../deliveries/leases.ts";
import type { Lane, Ledger } from "../deliveries/ledger.ts";
import { countOnLane } from "../deliveries/tally.ts";
import { eventIdOf } from "../platform/ids.ts";
import { batchId } from "../transports/http/request.ts";
import type { SendResult } from "../transports/result.ts";
import { backoffMs, retryAfterMs } from "./retry-policy.ts";

export type Result = Pick<FinishedAttempt, "outcome" | "error_category" | "http_status" | "elapsed_ms"> &
  Pick<SendResult, "retry_after">;

/** Members that share one result: those of a request, or one that was withheld from it. */
export type Part = { members: Member[]; result: Result; sent: boolean };

/** What a lease's holder found. */
export type Report = { workspace_id: string; destination_id: string; lease_id: string; parts: Part[] };

type Writes = { attempts: FinishedAttempt[]; released: Released[] };

const CYCLE_MS = 24 * 3_600_000;
const HOLDING_STATUSES = [429, 503];
const UNKNOWN: Result = {
  outcome: "unknown",
  error_category: "lease_expired",
  http_status: null,
  elapsed_ms: null,
  retry_after: null,
};

/** When an unsuccessful delivery goes again, or why it does not. */
function nextStep(ledger: Ledger, lane: Lane, member: Member, part: Part, deadlineMs: number): number | TerminalReason {
  const { result } = part;
  const { retry } = lane.destination;
  const closed = closedReason(lane.destination);
  if (part.members.length > 1) return closed ?? member.due_ms;
  if (result.outcome === "failed") return result.error_category ? "permanent" : "payload_expired";
  if (closed) return closed;
  if (member.due_ms === TEST_DUE_MS || member.spent + 1 >= retry.max_attempts) return "attempt_limit";
  const asked = retryAfterMs(result.retry_after, ledger.nowMs) ?? 0;
  const waitMs = result.outcome === "unknown" ? 0 : Math.ceil(Math.max(asked, backoffMs(retry, member.spent + 1)));
  return laneClockMs(lane, ledger.nowMs) + waitMs > deadlineMs ? "retry_deadline" : ledger.nowMs + waitMs;
}

/**
 * Whether the destination has succeeded since this delivery's first attempt. For one from a failed batch the success
 * must also have begun later, or the last good request before an outage would excuse hundreds of failures.
 */
function isBadEvent(lane: Lane, member: Member): boolean {
  const successMs = member.batch_limit === null ? lane.last_success_ms : lane.success_began_ms;
  return (successMs ?? 0) > (member.first_attempt_ms ?? Infinity);
}

function judgeDestination(ledger: Ledger, lane: Lane, lease: Lease, { members, result }: Part): void {
  const quiet = members.every((member) => member.is_alert);
  if (result.outcome === "delivered") {
    recordSuccess(ledger, lane, lease.started_ms, quiet);
    return;
  }
  const holdMs = HOLDING_STATUSES.includes(result.http_status ?? 0)
    ? retryAfterMs(result.retry_after, ledger.nowMs)
    : null;
  if (holdMs) lane.held_until_ms = Math.max(lane.held_until_ms ?? 0, ledger.nowMs + holdMs);
  if (members.length > 1 || result.outcome === "unknown" || result.error_category === "configuration") return;
  if (!members.some((member) => isBadEvent(lane, member)))
    recordFailure(ledger, lane, { ...result, probe: lease.probe, quiet });
}

function settlePart(ledger: Ledger, lane: Lane, lease: Lease, part: Part, writes: Writes): void {
  const { members, result } = part;
  const isBatch = members.length > 1;
  const delivered = result.outcome === "delivered";
  // No status fails the members of a batch: they go again in smaller ones.
  const outcome = isBatch && result.outcome === "failed" ? "retry" : result.outcome;
  const batch_id =
    lease.list_form && part.sent ? batchId(members.map((member) => eventIdOf(member.delivery_id))) : null;
  const firstDeadlineMs =
    laneClockMs(lane, ledger.nowMs) - Math.min(ledger.nowMs, lease.expires_ms) + lease.started_ms + CYCLE_MS;

  for (const member of members) {
    const deadline_ms = member.deadline_ms ?? firstDeadlineMs;
    const next = delivered ? null : nextStep(ledger, lane, member, part, deadline_ms);
    const { workspace_id } = lane;
    const { delivery_id } = member;
    writes.attempts.push({
      workspace_id,
      delivery_id,
      lease_id: lease.id,
      number: member.attempts + 1,
      outcome,
      error_category: result.error_category,
      http_status: result.http_status,
      started_ms: lease.started_ms,
      elapsed_ms: result.elapsed_ms === null ? null : Math.round(result.elapsed_ms),
      next_ms: typeof next === "number" ? Math.max(next, ledger.nowMs) : null,
      batch_id,
      batch_size: batch_id ? members.length : null,
      terminal_reason: typeof next === "string" ? next : null,
    });
    countOnLane(ledger, lane, delivered ? "delivered" : outcome === "unknown" ? "unknown_attempts" : "failed_attempts");
    if (typeof next === "number") {
      markWaiting(lane, next);
      writes.released.push({
        workspace_id,
        delivery_id,
        lease_id: lease.id,
        due_ms: next,
        attempts: member.attempts + 1,
        spent: member.spent + Number(!isBatch),
        batch_limit: isBatch ? Math.ceil(members.length / 2) : member.batch_limit,
        first_attempt_ms: member.first_attempt_ms ?? lease.started_ms,
        deadline_ms,
      });
    } else {
      removeFromBacklog(lane);
      if (next) countDeadLetter(ledger, lane, next, member.is_alert);
    }
  }
  if (part.sent) judgeDestination(ledger, lane, lease, part);
}

/** Records the reports whose leases still hold, and takes back every lease that has run out. */
export async function settle(ledger: Ledger, reports: Report[]): Promise<void> {
  const writes: Writes = { attempts: [], released: [] };
  for (const { workspace_id, destination_id, lease_id, parts } of reports) {
    const lane = ledger.workspaces.get(workspace_id)?.lanes.get(destination_id);
    const lease = lane?.leases.find((held) => held.id === lease_id && held.expires_ms > ledger.nowMs);
    if (!lane || !lease) continue;
    removeLease(lane, lease);
    for (const part of parts) settlePart(ledger, lane, lease, part, writes);
  }

  for (const workspace of ledger.workspaces.values()) {
    for (const lane of workspace.lanes.values()) {
      for (const lease of lane.leases.filter((held) => held.expires_ms <= ledger.nowMs)) {
        const [members] = await ledger.tx.send(readLeased({ ...lease, destinationId: lane.destination_id }));
        removeLease(lane, lease);
        settlePart(ledger, lane, lease, { members, result: UNKNOWN, sent: true }, writes);
        ledger.tx.afterCommit(() => ledger.app.metrics.expiredLeases.inc());
      }
    }
  }

  if (writes.attempts.length > 0) ledger.tx.defer(recordAttempts(writes.attempts, { nowMs: ledger.nowMs }));
  ledger.tx.afterCommit(() => {
    for (const [outcome, same] of Map.groupBy(writes.attempts, (attempt) => attempt.outcome)) {
      ledger.app.metrics.attempts.inc({ outcome }, same.length);
    }
  });
  if (writes.released.length > 0) ledger.tx.defer(releaseRows(writes.released));
}
