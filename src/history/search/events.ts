import { sql } from "drizzle-orm";
import { overRows } from "../../db/statement.ts";
import { READING_TYPE } from "../../events/event.ts";
import { eventIdOf, frameRangeOf } from "../../events/ids.ts";
import { type RoutedEvent, readLiveSpans, routedTo } from "../implied.ts";
import {
  commonIds,
  deliveryRowsOf,
  EVENT_COLUMNS,
  type IdRange,
  keptPart,
  locate,
  type StoredEvent,
  WITH_LABELS,
} from "../log.ts";
import type { Snapshot } from "../snapshot.ts";
import { type EventFilter, eventSearchOf, indexOfReadings, scanLog } from "./log-scan.ts";

const eventsAt = overRows<{ workspace: number; position: number }, StoredEvent>(
  { workspace: "int", position: "bigint" },
  (rows) => sql`select ${EVENT_COLUMNS} from ${rows} cross join lateral (
    select * from events where workspace = r.workspace and position = r.position limit 1) as e ${WITH_LABELS}`,
);

const newestFirst = (a: { id: string }, b: { id: string }): number => (a.id < b.id ? 1 : -1);

/** Newest first. A reading's correlation ID is the ID of its frame's first event, and so a range of IDs. */
export async function findEvents(
  snapshot: Snapshot,
  filter: EventFilter,
  range: IdRange,
  limit: number,
): Promise<StoredEvent[]> {
  const found = await findByColumns(snapshot, filter, range, limit);
  const { correlation_id, protocol = "secure-v2", ...rest } = filter;
  const frame = correlation_id && protocol === "secure-v2" && frameRangeOf(correlation_id);
  if (frame) found.push(...(await findByColumns(snapshot, { ...rest, protocol }, commonIds(range, frame), limit)));
  return found.sort(newestFirst).slice(0, limit);
}

async function findByColumns(
  snapshot: Snapshot,
  filter: EventFilter,
  range: IdRange,
  limit: number,
): Promise<StoredEvent[]> {
  const ids = keptPart(snapshot, range);
  const [eras, search] = await Promise.all([locate(snapshot, ids), eventSearchOf(snapshot, filter)]);
  const readings = filter.type === READING_TYPE && search.indexes.length === 0 && (await indexOfReadings(snapshot));
  if (readings) search.indexes.push(readings);
  const found: RoutedEvent[] = [];
  for (const span of eras) {
    const enough = found.length + limit;
    for await (const events of scanLog(snapshot, search, { span, ids, newestFirst: true })) {
      if (found.push(...events) >= enough) break;
    }
  }
  const page = found.sort(newestFirst).slice(0, limit);
  const [events] = await snapshot.db.send(eventsAt(page.map(({ position }) => ({ ...snapshot.log, position }))));
  return [...events];
}

/** By event ID. Events with no delivery are left out. */
export async function countDeliveries(snapshot: Snapshot, events: RoutedEvent[]): Promise<Map<string, number>> {
  const [spans, [rows]] = await Promise.all([
    readLiveSpans(snapshot),
    snapshot.db.send(deliveryRowsOf(events.map(({ id }) => ({ workspace_id: snapshot.workspaceId, id })))),
  ]);
  const ids = new Set([...rows, ...events.flatMap((event) => routedTo(event, spans))].map(({ id }) => id));
  return new Map([...Map.groupBy(ids, eventIdOf)].map(([id, own]) => [id, own.length]));
}
