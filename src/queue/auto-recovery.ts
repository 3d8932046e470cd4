import { and, eq, type SQL, sql } from "drizzle-orm";
import { overRows, prepared } from "../db/statement.ts";
import { attempts, type TerminalReason } from "../db/tables/cell/history.ts";
import { ALERT_PREFIX, TEST_TYPE } from "../events/event.ts";
import { newId } from "../events/ids.ts";
import { unlessConverting } from "../history/conversion.ts";
import { findIds, intersect } from "../history/search/selection.ts";
import { MINUTE_MS } from "../platform/time.ts";
import { addToBacklog } from "./backlog.ts";
import { readStandings, retryable, type Standing } from "./eligibility.ts";
import { markRowDue, TEST_DUE_MS } from "./lane.ts";
import { inDeliveries, type QueueEntry } from "./leases.ts";
import type { Lane, LaneRow, Ledger } from "./ledger.ts";
import { underLock } from "./ledger.ts";
import { isOrdered, NO_RESOURCE } from "./ordering/resources.ts";
import { probeWaitMs, restMs } from "./probes.ts";
import { excludedByRule } from "./reconsider.ts";

// A delivery is exhausted when it has run out of attempts or time. The lane remembers since when it has had such dead
// letters. They are its probes while it has no others, and its next success starts a sweep that retries them.

/** Probes rotate among this many of the newest dead letters. */
const PROBE_CANDIDATES = 100;
const GATHERING_MS = MINUTE_MS;

const value = sql.placeholder;
const insertSweep = prepared<{ workspaceId: string; id: string; filter: string; fromMs: number; nowMs: number }>(sql`
  insert into sweeps (workspace_id, id, filter, outage_from, created_at, actor_label)
  values (${value("workspaceId")}, ${value("id")}, ${value("filter")}, to_timestamp(${value("fromMs")}::float8 / 1000),
    to_timestamp(${value("nowMs")}::float8 / 1000), 'auto_recover')`);

const markUsedUp = overRows<{ workspace_id: string; id: string }>(
  { workspace_id: "uuid", id: "uuid" },
  (rows) => sql`update deliveries set auto_recovered = true from ${inDeliveries(rows)}`,
);

const queueForProbe = overRows<Pick<Standing, "workspace_id" | "id" | "terminal_reason" | "envelope_bytes">>(
  { workspace_id: "uuid", id: "uuid", terminal_reason: "text", envelope_bytes: "int" },
  (rows) => sql`
    with reopened as (
      update deliveries set status = 'pending', terminal_reason = null, finished_at = null
      from ${inDeliveries(rows)} returning deliveries.*, r.terminal_reason as dead_reason, r.envelope_bytes)
    insert into queue
      (workspace_id, delivery_id, destination_id, due_ms, attempts, envelope_bytes, is_alert, rendering, dead_reason)
    select workspace_id, id, destination_id, ${value("nowMs")}, attempt_count, envelope_bytes,
      starts_with(event_type, ${ALERT_PREFIX}), rendering, dead_reason
    from reopened`,
);

/** The condition on a failed delivery `d` for an automatic cycle. */
export function exhaustedSince(from: Date): SQL {
  return sql`d.terminal_reason in ('attempt_limit', 'retry_deadline') and d.finished_at >= ${from.toISOString()}
    and not d.auto_recovered and d.event_type <> ${TEST_TYPE}`;
}

function isExhaustion(reason: TerminalReason | null): boolean {
  return reason === "attempt_limit" || reason === "retry_deadline";
}

const endedMs = (standing: Standing): number => standing.finished_at?.getTime() ?? 0;

/** One that seems to end in the future ended before the clock was set back, and counts as the oldest. */
const waitingSinceMs = (standing: Standing, nowMs: number): number =>
  endedMs(standing) > nowMs ? 0 : endedMs(standing);

/** Whether the destination's next success will retry this delivery, if its payload lasts until then. */
export function awaitsRecovery(standing: Standing, lane: LaneRow): boolean {
  const { destination, terminal_reason, auto_recovered, event_type } = standing;
  const isEligible = destination.auto_recover && isExhaustion(terminal_reason) && !auto_recovered;
  return isEligible && event_type !== TEST_TYPE && endedMs(standing) >= (lane.exhausted_since_ms ?? Infinity);
}

/** An automatic cycle is used up only if the destination took other events during it. */
function usesUpRecovery(lane: Lane, entry: QueueEntry): boolean {
  // A delivery that ends at its first attempt is still due at the time when its cycle began.
  return entry.is_recovery && (lane.last_success_ms ?? 0) > (entry.first_attempt_ms ?? entry.due_ms);
}

/** To be called for each delivery that the dispatcher fails, after the breaker has had its result. */
export function noteDeadLetter(ledger: Ledger, lane: Lane, entry: QueueEntry, reason: TerminalReason): void {
  if (!isExhaustion(reason) || entry.due_ms === TEST_DUE_MS) return;
  // Later events of its resource now go past it, so sending it again would break their order.
  const losesItsTurn = isOrdered(lane) && entry.resource !== NO_RESOURCE;
  if (losesItsTurn || usesUpRecovery(lane, entry)) {
    ledger.tx.defer(markUsedUp([{ workspace_id: lane.workspace_id, id: entry.delivery_id }]));
    return;
  }
  lane.exhausted_since_ms = Math.min(lane.exhausted_since_ms ?? Infinity, ledger.nowMs);
  lane.dead_probe_ms = ledger.nowMs + probeWaitMs(lane);
}

export function forgetExhausted(lane: Lane): void {
  lane.exhausted_since_ms = null;
  lane.dead_probe_ms = null;
}

/** To be called when the destination works again. */
export function recoverExhausted({ app, tx, nowMs, stampMs }: Ledger, lane: Lane): void {
  const fromMs = lane.exhausted_since_ms;
  if (fromMs === null) return;
  forgetExhausted(lane);
  if (!lane.destination.auto_recover) return;
  const filter = JSON.stringify({ destination_id: lane.destination_id });
  tx.defer(insertSweep({ workspaceId: lane.workspace_id, id: newId(stampMs), filter, fromMs, nowMs }));
  tx.afterCommit(() => app.signals.send("sweeps"));
}

/**
 * To be called at a success, before the lane notes it. A destination that never stopped working has its dead letters
 * gathered for a while, or each bad event of a busy lane would start an audited sweep of its own.
 */
export function recoverAfterSuccess(ledger: Ledger, lane: Lane): void {
  if (lane.exhausted_since_ms === null) return;
  const gatheredMs = lane.exhausted_since_ms + GATHERING_MS;
  const keptWorking = lane.breaker_until_ms === null && (lane.last_success_ms ?? 0) > ledger.nowMs - GATHERING_MS;
  // If no other success follows, a dead letter goes as the probe.
  if (keptWorking && gatheredMs > ledger.nowMs) lane.dead_probe_ms = gatheredMs;
  else recoverExhausted(ledger, lane);
}

/** A failed probe ends its dead letter anew, so the one that ended longest ago goes next. */
async function nextDeadLetter(ledger: Ledger, lane: Lane): Promise<Standing | undefined> {
  const snapshot = underLock(ledger, lane.workspace_id);
  const failed = retryable(snapshot, { destination_id: lane.destination_id }, ["failed"]);
  const exhausted = intersect(failed, { where: [exhaustedSince(new Date(lane.exhausted_since_ms ?? 0))] });
  const ids = await findIds(snapshot, exhausted, { newestFirst: true, limit: PROBE_CANDIDATES });
  const byLongestWait = (a: Standing, b: Standing): number =>
    waitingSinceMs(a, ledger.nowMs) - waitingSinceMs(b, ledger.nowMs);
  for (const standing of (await readStandings(snapshot, ids)).sort(byLongestWait)) {
    if (standing.envelope_bytes !== null && (await excludedByRule(snapshot, [standing])).size === 0) return standing;
  }
  return undefined;
}

function timesProbed({ tx }: Ledger, { workspace_id, id, cycle }: Standing): Promise<number> {
  const ofCycle = [eq(attempts.workspace_id, workspace_id), eq(attempts.delivery_id, id), eq(attempts.cycle, cycle)];
  return tx.$count(attempts, and(...ofCycle, eq(attempts.probe, true)));
}

/** Queues a dead letter for one request, within its old cycle. To be called once `deadProbeMs` has come. */
export async function probeWithDeadLetter(ledger: Ledger, lane: Lane): Promise<void> {
  const { tx, nowMs } = ledger;
  const letter = await unlessConverting(nextDeadLetter(ledger, lane));
  if (letter === "converting") {
    lane.dead_probe_ms = nowMs + probeWaitMs(lane);
    return;
  }
  if (!letter) return forgetExhausted(lane);
  const rest = restMs(lane.destination, await timesProbed(ledger, letter));
  const isResting = rest > 0 && waitingSinceMs(letter, nowMs) + rest > nowMs;
  lane.dead_probe_ms = isResting ? waitingSinceMs(letter, nowMs) + rest : nowMs + probeWaitMs(lane);
  if (isResting) return;
  tx.defer(queueForProbe([letter], { nowMs }));
  markRowDue(lane, nowMs);
  addToBacklog(lane, 1, nowMs);
}
