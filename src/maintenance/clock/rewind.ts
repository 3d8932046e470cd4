import { eq, type SQL, sql } from "drizzle-orm";
import pLimit from "p-limit";
import type { App } from "../../app.ts";
import { clockRewinds } from "../../db/tables/cell/clock.ts";
import { type Transaction, transaction } from "../../db/transaction.ts";
import type { Job } from "../../platform/jobs.ts";
import { TOKEN_LEAD_MS } from "../../queue/lane.ts";
import { type Lane, type Ledger, type Workspace, withLedger } from "../../queue/ledger.ts";
import type { Rewind } from "./jumps.ts";

// After a step back, stored times lie in the future. One that had passed becomes the present, and one that had not
// keeps the wait that it had left. Both are `max(now, time - step)`.

type Planned = typeof clockRewinds.$inferSelect;
type Move = Rewind & { nowMs: number };

const QUEUE_ROWS_AT_ONCE = 5000;
const PLANNED_AT_ONCE = 200;
const WORKSPACES_AT_ONCE = 4;

/** By table, the times that decide something. Evidence, such as an attempt's start, stays as the clock gave it. */
const SHARED_TIMES = {
  sessions: ["expires_at"],
  one_time_tokens: ["expires_at"],
  mail_outbox: ["created_ms", "due_ms", "sent_ms"],
  form_submissions: ["expires_at"],
  held_credentials: ["expires_at"],
  users: ["failures_reported_ms"],
  heartbeats: ["seen_at"],
  installation: ["listening_since", "listening_until"],
};
const WORKSPACE_TIMES = {
  credentials: ["expires_ms", "last_seen_ms"],
  devices: ["capture_from_ms", "capture_until_ms", "late_review_ms"],
  alarms: ["notified_ms", "remind_ms"],
  refusals: ["refused_ms", "heard_ms"],
  destinations: ["overlap_until_ms"],
  portal_sessions: ["expires_at"],
};
/** A minute's name, a trusted time and a rate limit. Every other `_ms` field of a lane or workspace is rewound. */
const UNMOVED_FIELDS = ["tally_ms", "stopped_since_ms", "token_ms"];

const firstMovedMs = ({ nowMs, from_ms }: Move): number => Math.max(nowMs + 1, from_ms);

function rewindFields(row: Lane | Workspace, move: Move): void {
  for (const [name, ms] of Object.entries(row)) {
    const isTime = name.endsWith("_ms") && typeof ms === "number" && !UNMOVED_FIELDS.includes(name);
    if (isTime && ms >= firstMovedMs(move)) Object.assign(row, { [name]: Math.max(move.nowMs, ms - move.by_ms) });
  }
}

/** A token may have been spent since the step, so it moves no further than to where one spent now would put it. */
function capToken(row: Lane | Workspace, perSecond: number, nowMs: number): void {
  row.token_ms = Math.min(row.token_ms, nowMs + TOKEN_LEAD_MS + 1000 / perSecond);
}

async function rewindColumns(tx: Transaction, tables: Record<string, string[]>, move: Move, rows: SQL): Promise<void> {
  for (const [table, columns] of Object.entries(tables)) {
    for (const name of columns) {
      const isTimestamp = !name.endsWith("_ms");
      // With a zone the call is immutable, which Citus demands of a call on a column in an UPDATE.
      const ms = sql.raw(isTimestamp ? `date_part('epoch', ${name} at time zone 'UTC') * 1000` : name);
      const moved = sql`greatest(${move.nowMs}::float8, ${ms} - ${move.by_ms}::float8)`;
      await tx.execute(sql`update ${sql.raw(table)}
        set ${sql.raw(name)} = ${isTimestamp ? sql`to_timestamp(${moved} / 1000)` : moved}
        where ${rows} and ${ms} >= ${firstMovedMs(move)}::float8`);
    }
  }
}

/**
 * The only rewrite of queue rows. What was due already may be millions of rows, and goes first, a chunk a transaction.
 * The retries that still wait must move exactly once, so they go with the last chunk. Returns whether that was this one.
 */
async function rewindQueue({ tx }: Ledger, lanes: Lane[], move: Move): Promise<boolean> {
  const { nowMs, by_ms } = move;
  const rewrite = (due: SQL, limit: number | null): Promise<unknown[]> =>
    tx.execute(sql`update queue
      set due_ms = greatest(${nowMs}::float8, due_ms - ${by_ms}::float8),
        first_attempt_ms = case when first_attempt_ms > ${nowMs}::float8 then ${nowMs}::float8 else first_attempt_ms end
      where ctid = any(array(
        select ctid from queue
        where destination_id = any(${sql.param(lanes.map((lane) => lane.destination_id))}::uuid[])
          and due_ms >= ${firstMovedMs(move)}::float8 and ${due} and lease_id is null
        limit ${limit}))
      returning 1`);
  const overdue = await rewrite(sql`due_ms <= ${nowMs + by_ms}::float8`, QUEUE_ROWS_AT_ONCE);
  if (overdue.length === QUEUE_ROWS_AT_ONCE) return false;
  // A parked row has no time to move.
  await rewrite(sql`due_ms < 'infinity'`, null);
  return true;
}

/** Returns whether all is done. Until then it does only what can be done again. */
async function rewindWorkspace(ledger: Ledger, workspace: Workspace, move: Move): Promise<boolean> {
  const { tx, nowMs, stampMs } = ledger;
  const lanes = [...workspace.lanes.values()];
  const isDone = await rewindQueue(ledger, lanes, move);
  if (isDone) for (const row of [workspace, ...lanes]) rewindFields(row, move);
  capToken(workspace, workspace.rate_per_second, nowMs);
  for (const lane of lanes) capToken(lane, lane.destination.limits.rate_per_second, nowMs);
  // A lane's due times say where its next claim starts to read, so too early is harmless and too late is not.
  for (const lane of lanes) {
    lane.due_ms &&= Math.min(lane.due_ms, nowMs);
    lane.rows_due_ms &&= Math.min(lane.rows_due_ms, nowMs);
  }
  if (!isDone) return false;

  for (const lease of lanes.flatMap((lane) => lane.leases)) {
    if (lease.started_ms <= nowMs + TOKEN_LEAD_MS + 1) continue;
    const backMs = Math.max(move.by_ms, lease.started_ms - nowMs);
    lease.started_ms -= backMs;
    lease.expires_ms -= backMs;
  }
  const own = sql`workspace_id = ${workspace.workspace_id}`;
  await rewindColumns(tx, WORKSPACE_TIMES, move, own);
  // Compared with the times in IDs, so it follows those and not the clock.
  await tx.execute(sql`update deleted_devices set deleted_ms = ${stampMs} where ${own} and deleted_ms > ${stampMs}`);
  // Makes every process read the destinations' overlap again.
  workspace.routing_version = crypto.randomUUID();
  return true;
}

/** The plan's row goes in the transaction that carries it out, so no time moves twice. */
function carryOut(app: App, planned: Planned): Promise<void> {
  const { id, workspace_id } = planned;
  const work = async (ledger: Ledger): Promise<void> => {
    const { tx, nowMs } = ledger;
    const [stillPlanned] = await tx.select().from(clockRewinds).where(eq(clockRewinds.id, id)).for("update");
    if (!stillPlanned) return;
    const move = { ...planned, nowMs };
    if (!workspace_id) await rewindColumns(tx, SHARED_TIMES, move, sql`true`);
    for (const workspace of ledger.workspaces.values()) if (!(await rewindWorkspace(ledger, workspace, move))) return;
    await tx.delete(clockRewinds).where(eq(clockRewinds.id, id));
  };
  const workspaceIds = workspace_id ? [workspace_id] : [];
  return transaction(app.db, (tx) => withLedger(app, tx, { workspaceIds }, work), { lockTimeout: "1s" });
}

/** Workspaces with a backlog come first. The shared tables follow the first cell's clock, which is their own. */
export async function planRewind(tx: Transaction, { by_ms, from_ms }: Rewind, withShared: boolean): Promise<void> {
  await tx.execute(sql`insert into clock_rewinds (workspace_id, by_ms, from_ms)
    select workspace_id, ${by_ms}, ${from_ms} from (
      select null::uuid as workspace_id, null::int as backlog where ${withShared}
      union all select workspace_id, backlog from workspace_state where deleted_at is null) everyone
    order by backlog desc nulls first`);
}

export function rewindJob(app: App): Job {
  const limit = pLimit(WORKSPACES_AT_ONCE);
  return {
    name: "clock rewind",
    everyMs: 1000,
    async run(): Promise<boolean> {
      const planned = await app.db.select().from(clockRewinds).orderBy(clockRewinds.id).limit(PLANNED_AT_ONCE);
      // A workspace's steps are followed in their order, and one that is blocked holds up no other.
      const next = [...Map.groupBy(planned, (each) => each.workspace_id).values()].map(([first]) => first as Planned);
      const results = await Promise.allSettled(next.map((each) => limit(() => carryOut(app, each))));
      if (results.some(({ status }) => status === "fulfilled")) return true;
      if (results[0]?.status === "rejected") throw results[0].reason;
      return false;
    },
  };
}
