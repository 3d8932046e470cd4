import { and, asc, desc, eq, gte, lt, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { readings } from "../db/tables/history.ts";
import { firstIdAt, timeOfId } from "../events/ids.ts";
import { integer, time, uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import type { Values } from "../protocol/codec.ts";
import type { TimeSource } from "../protocol/reading-time.ts";
import { type Life, lifeOf } from "./history-window.ts";

export const TimeRange = v.strictObject({ from: v.optional(time), to: v.optional(time) });
export type TimeRange = v.InferOutput<typeof TimeRange>;

export const ReadingQuery = v.strictObject({
  ...TimeRange.entries,
  order: v.optional(v.picklist(["newest", "oldest"]), "newest"),
  ...paging(v.strictTuple([integer(0, Number.MAX_SAFE_INTEGER), uuid])),
});
export type ReadingQuery = v.InferOutput<typeof ReadingQuery>;

export type Reading = {
  event_id: string;
  timestamp: Date;
  received_at: Date;
  time_source: TimeSource | null;
  late: boolean;
  values: Values;
};

/** Version 0.1.0 kept the source only with the event, which may have expired. */
const TIME_SOURCE = sql<TimeSource | null>`coalesce(readings.time_source,
  (select e.time_source from events e where e.workspace_id = readings.workspace_id and e.id = readings.event_id))`;

/** Retention counts from acceptance, which the event's ID holds, so a reading that was sent late is kept as long. */
export async function visibleReadings(
  app: App,
  actor: Actor,
  deviceId: string,
  { from, to }: TimeRange,
): Promise<{ life: Life; which: SQL | undefined }> {
  requireRole(actor, "viewer");
  const life = await lifeOf(app.db, actor, deviceId);
  const which = and(
    eq(readings.workspace_id, actor.workspace_id),
    eq(readings.device_id, deviceId),
    gte(readings.event_id, firstIdAt(Math.max(life.beganMs, life.trustedMs - life.readingRetentionSeconds * 1000))),
    from && gte(readings.reading_ms, from.getTime()),
    to && lt(readings.reading_ms, to.getTime()),
  );
  return { life, which };
}

export function keyOf(reading: Reading): [number, string] {
  return [reading.timestamp.getTime(), reading.event_id];
}

export async function selectReadings(
  db: Queries,
  which: SQL | undefined,
  { order, cursor, limit }: Pick<ReadingQuery, "order" | "cursor" | "limit">,
): Promise<Reading[]> {
  const [direction, beyond] = order === "newest" ? [desc, sql`<`] : [asc, sql`>`];
  const key = sql`(${readings.reading_ms}, ${readings.event_id})`;
  const rows = await db
    .select({
      event_id: readings.event_id,
      reading_ms: readings.reading_ms,
      content: readings.content,
      time_source: TIME_SOURCE,
      late: readings.late,
    })
    .from(readings)
    .where(and(which, cursor && sql`${key} ${beyond} (${cursor[0]}::bigint, ${cursor[1]}::uuid)`))
    .orderBy(direction(readings.reading_ms), direction(readings.event_id))
    .limit(limit);
  // The stored numbers are doubles in their shortest form and wide integers are strings, so parsing loses no digit.
  return rows.map(({ event_id, reading_ms, content, time_source, late }) => ({
    event_id,
    timestamp: new Date(reading_ms),
    received_at: new Date(timeOfId(event_id)),
    time_source,
    late: late ?? false,
    values: JSON.parse(content),
  }));
}

export async function listReadings(
  app: App,
  actor: Actor,
  deviceId: string,
  query: ReadingQuery,
): Promise<Page<Reading>> {
  const { which } = await visibleReadings(app, actor, deviceId, query);
  return toPage(await selectReadings(app.db, which, { ...query, limit: query.limit + 1 }), query.limit, keyOf);
}
