import { sql } from "drizzle-orm";
import { perApp } from "../../app.ts";
import { overRows } from "../../db/statement.ts";
import type { Lease } from "../../db/tables/cell/live.ts";
import type { Head } from "../heads.ts";
import type { QueueEntry } from "../leases.ts";
import type { Lane, Ledger } from "../ledger.ts";
import { IN_LINE, park, placeInLines } from "./lines.ts";

/** Decides, within one claim of an ordered lane, whose turn it is. */
export type Turns = {
  /** What is due, in the order in which it must be offered to `admits`. */
  due: QueueEntry[];
  /** Whether the entry may join the request that is being filled. One that may not will be parked. */
  admits(entry: QueueEntry): boolean;
  /** That request is complete. */
  leased(lease: Lease): void;
  /** To be called once the lane's cursor has moved. */
  parkRefused(): void;
};

export type OrderedHead = { head: Head; probing: boolean };

/** By entry, the position of the row just ahead of it in its line. */
type Ahead = Map<QueueEntry, number>;

const LEAST_SPARE = 8;
const MOST_SPARE = 1000;

/** By destination, how many its last claim in this process parked. */
const lastParked = perApp(() => new Map<string, number>());

const readAhead = overRows<
  Pick<QueueEntry, "resource" | "position"> & { index: number; destination_id: string },
  { index: number; position: number }
>(
  { index: "int", destination_id: "uuid", resource: "float8", position: "float8" },
  (rows) => sql`select r.index, ahead.position from ${rows} cross join lateral (
    select position from ${IN_LINE} and position < r.position order by position desc limit 1) as ahead`,
);

/** How many more than it can send a claim reads, since it may park some. This grows while it passes a stuck resource. */
export function spareEntries({ app }: Ledger, lane: Lane): number {
  return Math.min(MOST_SPARE, LEAST_SPARE + 4 * (lastParked(app).get(lane.destination_id) ?? 0));
}

const positionOf = (entry: QueueEntry): number => entry.position ?? 0;

/**
 * In order of acceptance: were a retry to queue behind the log, all of its resource's backlog would be parked meanwhile.
 * A probe is one that has not been tried, or else the row that has waited longest.
 */
function dueInOrder({ head: { rows, log, size }, probing }: OrderedHead, nowMs: number): QueueEntry[] {
  const due = (rows ?? []).filter((row) => row.due_ms <= nowMs);
  const goesLast = (row: QueueEntry): boolean => probing && (row.first_attempt_ms !== null || row.probes > 0);
  const first = [...due.filter((row) => !goesLast(row)), ...log].sort((a, b) => positionOf(a) - positionOf(b));
  // Beyond a full head, the log may hold an earlier event of a row's resource.
  const lastRead = log[size - 1];
  return lastRead ? first.slice(0, first.indexOf(lastRead) + 1) : [...first, ...due.filter(goesLast)];
}

function createTurns(ledger: Ledger, lane: Lane, due: QueueEntry[], ahead: Ahead): Turns {
  const carriers = new Map<number, Lease>();
  const refused: QueueEntry[] = [];
  /** By resource, the lowest position that has been refused. */
  const firstRefused = new Map<number, number>();
  const inRequest = new Set<number>();

  function leased(lease: Lease): void {
    inRequest.clear();
    for (const resource of lease.resources ?? []) {
      carriers.set(resource, lease);
      if (firstRefused.has(resource)) lease.awaited = true;
    }
  }
  for (const lease of lane.leases) leased(lease);

  return {
    due,
    leased,
    admits(entry: QueueEntry): boolean {
      if (!entry.resource) return true;
      const position = positionOf(entry);
      const carrier = carriers.get(entry.resource);
      const refusedFrom = firstRefused.get(entry.resource) ?? Infinity;
      const rowAhead = ahead.get(entry);
      if (!carrier && position < refusedFrom && (rowAhead === undefined || inRequest.has(rowAhead))) {
        inRequest.add(position);
        return true;
      }
      if (carrier) carrier.awaited = true;
      firstRefused.set(entry.resource, Math.min(refusedFrom, position));
      refused.push(entry);
      return false;
    },
    parkRefused(): void {
      park(ledger, lane, refused);
      if (refused.length > 0) lastParked(ledger.app).set(lane.destination_id, refused.length);
      else lastParked(ledger.app).delete(lane.destination_id);
    },
  };
}

/** A row that was queued with no knowledge of its event, such as a dead letter that is to probe, has no place yet. */
async function placeNewRows(ledger: Ledger, { lane, rows }: Head): Promise<void> {
  const unplaced = new Map(rows?.filter((row) => row.resource === null).map((row) => [row.delivery_id, row]));
  for (const place of await placeInLines(ledger, lane, [...unplaced.keys()])) {
    Object.assign(unplaced.get(place.delivery_id) as QueueEntry, place);
  }
}

/** One statement serves all the lanes of a round, and none is needed while they have no waiting rows. */
export async function readTurns(ledger: Ledger, ordered: OrderedHead[]): Promise<Map<Head, Turns>> {
  for (const { head } of ordered) await placeNewRows(ledger, head);
  const lanes = ordered.map((each) => ({ head: each.head, due: dueInOrder(each, ledger.nowMs) }));
  const asked = lanes.flatMap(({ head: { lane }, due }) =>
    lane.rows_due_ms === null ? [] : due.filter((entry) => entry.resource).map((entry) => ({ lane, entry })),
  );
  const rows = asked.map(({ lane: { destination_id }, entry: { resource, position } }, index) => ({
    index,
    destination_id,
    resource,
    position,
  }));
  const [found = []] = rows.length > 0 ? await ledger.tx.send(readAhead(rows)) : [];
  const ahead: Ahead = new Map(found.map(({ index, position }) => [asked[index]?.entry as QueueEntry, position]));
  return new Map(lanes.map(({ head, due }) => [head, createTurns(ledger, head.lane, due, ahead)]));
}
