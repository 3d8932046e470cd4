import { sql } from "drizzle-orm";
import { overRows } from "../../db/statement.ts";
import { eventIdOf } from "../../events/ids.ts";
import { type RoutedEvent, readLiveSpans, routedTo } from "../implied.ts";
import { EVENT_COLUMNS, type IdRange, keptPart, locate, type StoredEvent, WITH_LABELS } from "../log.ts";
import type { Snapshot } from "../snapshot.ts";
import { type EventFilter, eventSearchOf, scanLog } from "./log-scan.ts";

const eventsAt = overRows<{ workspace: number; position: number }, StoredEvent>(
  { workspace: "int", position: "bigint" },
  (rows) => sql`select ${EVENT_COLUMNS} from ${rows} cross join lateral (
    select * from events where workspace = r.workspace and position = r.position limit 1) as e ${WITH_LABELS}`,
);

const rowsOfEvents = overRows<{ workspace_id: string; id: string }, { id: string }>(
  { workspace_id: "uuid", id: "uuid" },
  (rows) => sql`select d.id from ${rows} cross join lateral (
    select id from deliveries
    where workspace_id = r.workspace_id and id between r.id and (left(r.id::text, 34) || 'ff')::uuid offset 0) as d`,
);

const newestFirst = (a: { id: string }, b: { id: string }): number => (a.id < b.id ? 1 : -1);

/** Newest first. */
export async function findEvents(
  snapshot: Snapshot,
  filter: EventFilter,
  range: IdRange,
  limit: number,
): Promise<StoredEvent[]> {
  const ids = keptPart(snapshot, range);
  const [eras, search] = await Promise.all([locate(snapshot, ids), eventSearchOf(snapshot, filter)]);
  const found: RoutedEvent[] = [];
  for (const span of eras) {
    const enough = found.length + limit;
    for await (const events of scanLog(snapshot, search, { span, ids, newestFirst: true })) {
      if (found.push(...events) >= enough) break;
    }
  }
  const page = found.sort(newestFirst).slice(0, limit);
  const [events] = await snapshot.db.send(eventsAt(page.map(({ position }) => ({ ...snapshot.log, position }))));
  return [...events].sort(newestFirst);
}

/** By event ID. Events with no delivery are left out. */
export async function countDeliveries(snapshot: Snapshot, events: RoutedEvent[]): Promise<Map<string, number>> {
  const [spans, [rows]] = await Promise.all([
    readLiveSpans(snapshot),
    snapshot.db.send(rowsOfEvents(events.map(({ id }) => ({ workspace_id: snapshot.workspaceId, id })))),
  ]);
  const ids = new Set([...rows, ...events.flatMap((event) => routedTo(event, spans))].map(({ id }) => id));
  return new Map([...Map.groupBy(ids, eventIdOf)].map(([id, own]) => [id, own.length]));
}
