import { sql } from "drizzle-orm";
import { overRows } from "../db/statement.ts";
import type { deliveryActions } from "../db/tables/cell/recovery.ts";
import type { Snapshot } from "../history/snapshot.ts";
import type { Standing } from "../queue/eligibility.ts";
import { ensureRows } from "../queue/exceptions.ts";
import type { Ledger, Workspace } from "../queue/ledger.ts";
import { markSkipped } from "../queue/reconsider.ts";
import { requeue } from "../queue/requeue.ts";

/** Who did what, as the traces will show it. */
export type Deed = Pick<typeof deliveryActions.$inferSelect, "action_id" | "action" | "actor_label">;

export type Locked = { ledger: Ledger; workspace: Workspace; snapshot: Snapshot };

type Touched = { id: string; cycle: number };

const value = sql.placeholder;
const insertDeeds = overRows<Touched>(
  { id: "uuid", cycle: "smallint" },
  (rows) => sql`
    insert into delivery_actions (workspace_id, delivery_id, cycle, action_id, action, actor_label, created_at)
    select ${value("workspaceId")}, id, cycle, ${value("action_id")}, ${value("action")}, ${value("actor_label")},
      to_timestamp(${value("nowMs")}::float8 / 1000)
    from ${rows}`,
);

export function recordDeed({ ledger, workspace }: Locked, deed: Deed, touched: Touched[]): void {
  ledger.tx.defer(insertDeeds(touched, { ...deed, workspaceId: workspace.workspace_id, nowMs: ledger.nowMs }));
}

/** Starts a new cycle for each of these eligible deliveries that its rule does not exclude. */
export async function restart(
  locked: Locked,
  deed: Deed,
  eligible: Standing[],
  excluded: Set<string>,
): Promise<{ queued: string[]; skipped: string[] }> {
  const skipped = eligible.filter(({ id }) => excluded.has(id));
  const toSend = eligible.filter(({ id }) => !excluded.has(id));
  ensureRows(locked.ledger, locked.workspace, eligible);
  await markSkipped(locked.snapshot, skipped);
  const queued = await requeue(locked.ledger, locked.workspace, toSend, { automatic: deed.action === "auto_recover" });
  recordDeed(locked, deed, [...queued, ...skipped]);
  return { queued: queued.map(({ id }) => id).sort(), skipped: skipped.map(({ id }) => id) };
}
