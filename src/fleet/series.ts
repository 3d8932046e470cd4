import { sql } from "drizzle-orm";
import * as v from "valibot";
import type { Actor } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import { transactionInShare } from "../history/pool-share.ts";
import { invalid } from "../platform/errors.ts";
import { queryInteger, text } from "../platform/input.ts";
import { TimeRange, visibleReadings } from "./readings.ts";
import { slotsOf } from "./slots.ts";

const NOT_NUMERIC = ["enum", "string", "bytes", "char", "flags"];

/** Bounds the work for a chart, however many readings its range holds. */
const MOST_READINGS = 50_000;

export const SeriesQuery = v.strictObject({
  ...TimeRange.entries,
  field: v.optional(v.pipe(text(256), v.description("A numeric or boolean field. Unset, the profile's first."))),
  points: v.optional(queryInteger(1, 1000), "200"),
});

/** `timestamp` is that of the step's first reading. A boolean counts as 0 or 1. */
export type Point = { timestamp: Date; count: number; min: number; mean: number; max: number };

export type Series = {
  /** Null when the profile has nothing to chart. */
  field: string | null;
  fields: string[];
  step_ms: number;
  /** Whether some point stands on only the earliest readings of its step. */
  sampled: boolean;
  points: Point[];
};

type Step = { first_ms: string; read: number; count: number; min: string; mean: string; max: string };

/** One field over time, in at most `points` equal steps from the range's first reading to its last. */
export async function readingSeries(
  app: App,
  actor: Actor,
  deviceId: string,
  query: v.InferOutput<typeof SeriesQuery>,
): Promise<Series> {
  const { life, which } = await visibleReadings(app, actor, deviceId, query);
  const chartable = (await slotsOf(app.db, [life.profileId])).flatMap(({ fields, time_field }) =>
    fields.flatMap(({ name, type }) => (NOT_NUMERIC.includes(type) || name === time_field?.name ? [] : name)),
  );
  const fields = [...new Set(chartable)];
  const field = query.field ?? fields[0];
  const empty = { field: field ?? null, fields, step_ms: 0, sampled: false, points: [] };
  if (!field) return empty;
  if (!fields.includes(field)) throw invalid("field", "must be a numeric or boolean field of the device's profile");

  return transactionInShare(app, actor.workspace_id, "reading", async (tx) => {
    const [span] = await tx.execute<{ first: string | null; last: string }>(
      sql`select min(reading_ms) as first, max(reading_ms) as last from readings where ${which}`,
    );
    if (!span?.first) return empty;
    const stepMs = Math.ceil((Number(span.last) - Number(span.first) + 1) / query.points);
    const perStep = Math.floor(MOST_READINGS / query.points);
    // PostgreSQL's JSON operators refuse an escaped NUL anywhere in the text, and a string field may hold one.
    const steps = await tx.execute<Step>(sql`
      select min(reading_ms) as first_ms, count(*)::int as read, count(number)::int as count,
        min(number), avg(number) as mean, max(number)
      from generate_series(${span.first}::bigint, ${span.last}::bigint, ${stepMs}::bigint) as start,
      lateral (
        select reading_ms, replace(content, ${"\\u0000"}, ${"\\u0001"})::json -> ${field}::text as value from readings
        where ${which} and reading_ms >= start and reading_ms < start + ${stepMs}::bigint
        order by reading_ms limit ${perStep + 1}) as sample,
      lateral (select case json_typeof(value)
        when 'number' then value::text::numeric
        when 'boolean' then (value::text = 'true')::int
        when 'object' then substring(value ->> '$integer' from '^-?[0-9]+$')::numeric end as number) as parsed
      group by start order by start`);
    const points = steps
      .filter((step) => step.count > 0)
      .map(({ first_ms, count, min, mean, max }) => ({
        timestamp: new Date(Number(first_ms)),
        count,
        min: Number(min),
        mean: Number(mean),
        max: Number(max),
      }));
    return { field, fields, step_ms: stepMs, sampled: steps.some((step) => step.read > perStep), points };
  });
}
