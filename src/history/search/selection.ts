import { type SQL, sql } from "drizzle-orm";
import type { Snapshot } from "../snapshot.ts";
import { everything, type Scan, type Stream } from "./index-scans.ts";

/** A set of deliveries. `where` and the range define it; each stream holds all of it, and is a way to find it. */
export type Selection = { from: string; before: string; where: SQL[]; streams: Stream[] };

export const EVERY_DELIVERY: Selection = {
  from: "00000000-0000-0000-0000-000000000000",
  before: "ffffffff-ffff-ffff-ffff-ffffffffffff",
  where: [],
  streams: [],
};

const PROBE_ROWS = 100;

export function intersect(selection: Selection, other: Partial<Selection>): Selection {
  const { from = selection.from, before = selection.before, where = [], streams = [] } = other;
  return {
    from: [from, selection.from].sort()[1] ?? from,
    before: [before, selection.before].sort()[0] ?? before,
    where: [...selection.where, ...where],
    streams: [...selection.streams, ...streams],
  };
}

export function conditionOf(workspaceId: string, { where }: Selection): SQL {
  return sql.join([sql`d.workspace_id = ${workspaceId}`, ...where.map((each) => sql`(${each})`)], sql` and `);
}

async function merge({ db }: Snapshot, stream: Stream, scan: Scan): Promise<string[]> {
  const rows = await db.execute<{ id: string }>(
    sql`select id from (${stream(scan)}) merged order by id ${sql.raw(scan.newestFirst ? "desc" : "asc")} limit ${scan.limit}`,
  );
  return rows.map((row) => row.id);
}

/** Of several streams, the thinnest: the one that runs out soonest, or whose first rows reach furthest. */
async function bestStream(snapshot: Snapshot, selection: Selection, newestFirst: boolean): Promise<Stream> {
  const { from, before, streams } = selection;
  let best = { stream: streams[0] ?? everything(snapshot.workspaceId), reach: "" };
  if (streams.length < 2) return best.stream;
  for (const stream of streams) {
    const ids = await merge(snapshot, stream, { newestFirst, from, before, where: sql`true`, limit: PROBE_ROWS });
    const reach = ids[PROBE_ROWS - 1];
    if (!reach) return stream;
    if (!best.reach || reach < best.reach === newestFirst) best = { stream, reach };
  }
  return best.stream;
}

export async function findIds(
  snapshot: Snapshot,
  selection: Selection,
  page: { newestFirst: boolean; limit: number },
): Promise<string[]> {
  const stream = await bestStream(snapshot, selection, page.newestFirst);
  return merge(snapshot, stream, { ...selection, ...page, where: conditionOf(snapshot.workspaceId, selection) });
}

/** Stops counting at `limit`. */
export async function countUpTo(snapshot: Snapshot, selection: Selection, limit: number | null): Promise<number> {
  const stream = await bestStream(snapshot, selection, false);
  const scan = { ...selection, newestFirst: false, limit, where: conditionOf(snapshot.workspaceId, selection) };
  const [row] = await snapshot.db.execute<{ count: number }>(
    sql`select count(*)::int as count from (select from (${stream(scan)}) found limit ${limit}) counted`,
  );
  return row?.count ?? 0;
}

/** Those of `ids` that still meet the selection's conditions. */
export async function stillIn({ db, workspaceId }: Snapshot, selection: Selection, ids: string[]): Promise<string[]> {
  const rows = await db.execute<{ id: string }>(sql`
    select wanted.id from unnest(${sql.param(ids)}::uuid[]) wanted(id)
    where (select ${conditionOf(workspaceId, selection)} from deliveries d where d.workspace_id = ${workspaceId} and d.id = wanted.id)`);
  return rows.map((row) => row.id);
}
