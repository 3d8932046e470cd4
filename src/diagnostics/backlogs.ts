import { sql } from "drizzle-orm";
import type { ErrorCategory } from "../db/tables/history.ts";
import { TEST_TYPE } from "../events/event.ts";
import { timeOfId } from "../events/ids.ts";
import { undelivered } from "../history/search/index-scans.ts";
import { conditionOf, intersect } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { readFromLog } from "../queue/cursor.ts";
import { HAS_MANUAL_CYCLE, retryable } from "../queue/eligibility.ts";
import type { LaneRow } from "../queue/ledger.ts";

const HEAD_ROWS = 100;
const COUNTED_DEAD_LETTERS = 5000;

async function readOldestRows({ db }: Snapshot, lanes: LaneRow[]): Promise<Map<string, number>> {
  const heads = lanes
    .filter((lane) => lane.backlog > 0)
    .map(({ destination_id, rows_due_ms, leases, tests_waiting }) => ({
      destination_id,
      from_ms: tests_waiting > 0 ? 0 : Math.min(rows_due_ms ?? Infinity, ...leases.map((lease) => lease.from_ms)),
    }));
  if (heads.length === 0) return new Map();
  const rows = await db.execute<{ destination_id: string; oldest: string | null }>(sql`
    select l.destination_id, (
      select min(head.delivery_id::text collate "C") from (
        select delivery_id from queue q where q.destination_id = l.destination_id and q.due_ms >= l.from_ms
        order by q.due_ms limit ${HEAD_ROWS}) head) as oldest
    from json_to_recordset(${JSON.stringify(heads)}::text::json) l(destination_id uuid, from_ms float8)`);
  return new Map(rows.flatMap(({ destination_id, oldest }) => (oldest ? [[destination_id, timeOfId(oldest)]] : [])));
}

/** By destination: when the oldest event at the head of its line was accepted. Nothing behind the head is read. */
export async function readOldestQueued(snapshot: Snapshot, lanes: LaneRow[]): Promise<Map<string, number>> {
  const workspace = { number: snapshot.log.workspace };
  const oldest = await readOldestRows(snapshot, lanes);
  const heads = lanes
    .filter((lane) => lane.backlog > 0)
    .map((lane) => {
      const leased = lane.leases.flatMap(({ positions }) => positions ?? []).sort((a, b) => a.from - b.from)[0];
      return { lane: { ...lane, workspace }, ...(leased ?? { from: lane.cursor, until: lane.log_until }), events: 1 };
    });
  const found = await readFromLog(snapshot.db, heads);
  heads.forEach(({ lane: { destination_id } }, index) => {
    const event = found[index]?.[0];
    if (event) oldest.set(destination_id, Math.min(oldest.get(destination_id) ?? Infinity, timeOfId(event.id)));
  });
  return oldest;
}

export type DeadLetters = {
  count: number;
  capped: boolean;
  newest_id: string | null;
  /** Whether nothing but tests is among them. */
  only_tests: boolean;
  error_category: ErrorCategory | null;
  http_status: number | null;
};

/** By destination: the failures that a sweep would retry. The destinations share one allowance for counting. */
export async function readDeadLetters(snapshot: Snapshot, destinationIds: string[]): Promise<Map<string, DeadLetters>> {
  const { db, workspaceId } = snapshot;
  const cap = Math.ceil(COUNTED_DEAD_LETTERS / Math.max(1, destinationIds.length));
  const selection = intersect(retryable(snapshot, {}, ["failed"]), HAS_MANUAL_CYCLE);
  const scan = { ...selection, newestFirst: true, where: conditionOf(workspaceId, selection), limit: cap + 1 };
  const failures = undelivered(sql`(select wanted.id) t`, "failed");
  const firstRealOne = { ...scan, where: sql`${scan.where} and d.event_type <> ${TEST_TYPE}`, limit: 1 };
  const rows = await db.execute<DeadLetters & { destination_id: string }>(sql`
    select wanted.id as destination_id, least(dead.count, ${cap}) as count, dead.count > ${cap} as capped,
      dead.newest_id, not exists (${failures(firstRealOne)}) as only_tests, last.error_category, last.http_status
    from unnest(${sql.param(destinationIds)}::uuid[]) wanted(id)
    cross join lateral (
      select count(*)::int as count, max(id::text collate "C")::uuid as newest_id
      from (${failures(scan)}) failures) dead
    left join lateral (
      select error_category, http_status from attempts where workspace_id = ${workspaceId} and delivery_id = dead.newest_id
      order by number desc limit 1) last on true`);
  return new Map(rows.map(({ destination_id, ...dead }) => [destination_id, dead]));
}
