import { sql } from "drizzle-orm";
import { timeOfId } from "../events/ids.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { readFromLog } from "../queue/cursor.ts";
import type { LaneRow } from "../queue/ledger.ts";

const HEAD_ROWS = 100;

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
