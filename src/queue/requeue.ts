import { sql } from "drizzle-orm";
import { overRows } from "../db/statement.ts";
import { ALERT_PREFIX } from "../events/event.ts";
import { eventIdOf } from "../events/ids.ts";
import { renderingOf } from "../events/routing.ts";
import { addToBacklog } from "./backlog.ts";
import { inDeliveries } from "./leases.ts";
import { type Ledger, laneOf, type Workspace } from "./ledger.ts";
import { countOnLane } from "./tally.ts";

export type Requeued = { id: string; destination_id: string; cycle: number };

const value = sql.placeholder;
const requeueFinished = overRows<{ workspace_id: string; id: string; event_id: string; rendering: string }, Requeued>(
  { workspace_id: "uuid", id: "uuid", event_id: "uuid", rendering: "text" },
  (rows) => sql`
    with reopened as (
      update deliveries set
        status = 'pending', terminal_reason = null, finished_at = null, skipped_by = null, rendering = r.rendering,
        cycle = cycle + 1, cycle_attempt_count = 0,
        manual_cycles = manual_cycles + (not ${value("automatic")}::bool)::int
      from ${inDeliveries(sql`${rows} cross join lateral (
        select octet_length(envelope) as envelope_bytes from payloads
        where workspace_id = r.workspace_id and event_id = r.event_id limit 1) as payload`)} and status <> 'pending'
      returning deliveries.*, envelope_bytes),
    queued as (
      insert into queue
        (workspace_id, delivery_id, destination_id, due_ms, attempts, envelope_bytes, is_alert, rendering, mac, is_recovery)
      select workspace_id, id, destination_id, ${value("nowMs")}, attempt_count, envelope_bytes,
        starts_with(event_type, ${ALERT_PREFIX}), rendering, mac, ${value("automatic")}::bool
      from reopened)
    select id, destination_id, cycle from reopened`,
);

/**
 * Starts a new cycle, in the destination's current format, for those of these deliveries that have finished and still
 * have their payload. The caller has checked eligibility and the ceiling.
 */
export async function requeue(
  ledger: Ledger,
  workspace: Workspace,
  deliveries: { id: string; destination_id: string }[],
  options: { automatic: boolean },
): Promise<Requeued[]> {
  const rows = deliveries.map(({ id, destination_id }) => ({
    workspace_id: workspace.workspace_id,
    id,
    event_id: eventIdOf(id),
    rendering: renderingOf(laneOf(workspace, destination_id).destination),
  }));
  const values = { nowMs: ledger.nowMs, automatic: options.automatic };
  const [requeued] = await ledger.tx.send(requeueFinished(rows, values));
  for (const { destination_id } of requeued) {
    const lane = laneOf(workspace, destination_id);
    addToBacklog(lane, ledger.nowMs, ledger.nowMs);
    countOnLane(ledger, lane, "queued");
  }
  return [...requeued];
}
