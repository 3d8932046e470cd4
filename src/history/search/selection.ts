import { type SQL, sql } from "drizzle-orm";
import { commonIds, type IdRange, keptPart } from "../log.ts";
import type { StoredDelivery } from "../look-up.ts";
import type { Snapshot } from "../snapshot.ts";
import { type ImpliedFilter, isIn, searchImplied } from "./implied-search.ts";
import { everything, type Scan, type Stream } from "./index-scans.ts";

/**
 * A set of deliveries within a range of IDs. Of those with a row, `where` defines it, and each stream holds all of it
 * and is a way to find it. Of the others, it has those of any `implied` filter.
 */
export type Selection = IdRange & { where: SQL[]; streams: Stream[]; implied: ImpliedFilter[] };

export const EVERY_DELIVERY: Selection = {
  from: "00000000-0000-0000-0000-000000000000",
  before: "ffffffff-ffff-ffff-ffff-ffffffffffff",
  where: [],
  streams: [],
  implied: [],
};

const PROBE_ROWS = 100;

/** `other.where` must hold for every implied delivery, unless `other.implied` replaces the selection's. */
export function intersect(selection: Selection, other: Partial<Selection>): Selection {
  const { where = [], streams = [], implied = selection.implied } = other;
  return {
    ...commonIds(selection, other),
    where: [...selection.where, ...where],
    streams: [...selection.streams, ...streams],
    implied,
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
  all: Selection,
  page: { newestFirst: boolean; limit: number },
): Promise<string[]> {
  const selection = { ...all, ...keptPart(snapshot, all) };
  let found: string[] = [];
  function keepFirst(ids: string[]): void {
    const sorted = [...new Set([...found, ...ids])].sort();
    found = (page.newestFirst ? sorted.reverse() : sorted).slice(0, page.limit);
  }
  for (const filter of selection.implied) await searchImplied(snapshot, filter, { ...selection, ...page }, keepFirst);

  // The log goes first, since a full page from it bounds the scan of rows. No index finds the delivered ones among them.
  const edge = found[page.limit - 1];
  const rest = { ...selection, ...commonIds(selection, page.newestFirst ? { from: edge } : { before: edge }) };
  const scan = { ...rest, ...page, where: conditionOf(snapshot.workspaceId, selection) };
  keepFirst(await merge(snapshot, await bestStream(snapshot, rest, page.newestFirst), scan));
  return found;
}

/** Stops counting at `limit`. Its implied filters must name statuses, or they would count rows again. */
export async function countUpTo(snapshot: Snapshot, all: Selection, limit: number | null): Promise<number> {
  const selection = { ...all, ...keptPart(snapshot, all) };
  const stream = await bestStream(snapshot, selection, false);
  const scan = { ...selection, newestFirst: false, limit, where: conditionOf(snapshot.workspaceId, selection) };
  const [row] = await snapshot.db.execute<{ count: number }>(
    sql`select count(*)::int as count from (select from (${stream(scan)}) found limit ${limit}) counted`,
  );
  const most = limit ?? Infinity;
  let count = row?.count ?? 0;
  for (const filter of selection.implied) {
    if (count >= most) break;
    await searchImplied(snapshot, filter, { ...scan, limit: most - count }, (ids) => {
      count += ids.length;
    });
  }
  return Math.min(count, most);
}

/** Those of the deliveries that are still in the selection in which they were found. */
export async function stillIn<Delivery extends Pick<StoredDelivery, "id" | "implied">>(
  { db, workspaceId }: Snapshot,
  selection: Selection,
  deliveries: Delivery[],
): Promise<Delivery[]> {
  const rows = await db.execute<{ id: string }>(sql`
    select wanted.id from unnest(${sql.param(deliveries.map(({ id }) => id))}::uuid[]) wanted(id)
    where (select ${conditionOf(workspaceId, selection)} from deliveries d where d.workspace_id = ${workspaceId} and d.id = wanted.id)`);
  const matching = new Set(rows.map((row) => row.id));
  return deliveries.filter(({ id, implied }) =>
    implied ? selection.implied.some((filter) => isIn(filter, implied)) : matching.has(id),
  );
}
