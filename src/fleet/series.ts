import * as v from "valibot";
import type { Actor } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import { readReadings, type StoredReading, sampleReadings } from "../history/readings.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { invalid } from "../platform/errors.ts";
import { queryInteger, text } from "../platform/input.ts";
import { TimeRange, type VisibleReadings, withReadings } from "./readings.ts";
import { slotsOf } from "./slots.ts";

const NOT_NUMERIC = ["enum", "string", "bytes", "char", "flags"];

/** Bounds the work for a chart, however many readings its range holds. */
const MOST_READINGS = 50_000;

export const SeriesQuery = v.strictObject({
  ...TimeRange.entries,
  field: v.optional(v.pipe(text(256), v.description("A numeric or boolean field. Unset, the profile's first."))),
  points: v.optional(queryInteger(1, 1000), "200"),
});

type SeriesQuery = v.InferOutput<typeof SeriesQuery>;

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

function numberIn({ values }: StoredReading, field: string): number {
  const value = Object.hasOwn(values, field) ? values[field] : undefined;
  if (typeof value === "number" || typeof value === "boolean") return Number(value);
  return typeof value === "object" && value !== null && "$integer" in value ? Number(value.$integer) : Number.NaN;
}

function pointOf(step: StoredReading[], field: string): Point[] {
  const numbers = step.map((reading) => numberIn(reading, field)).filter((number) => !Number.isNaN(number));
  if (!step[0] || numbers.length === 0) return [];
  const count = numbers.length;
  const [min, max] = [Math.min(...numbers), Math.max(...numbers)];
  // Each is divided first, since the sum of large doubles can overflow. Rounding must not put the mean outside the range.
  const mean = Math.min(
    max,
    Math.max(min, Number(numbers.reduce((sum, each) => sum + each / count, 0).toPrecision(14))),
  );
  return [{ timestamp: new Date(step[0].reading_ms), count, min, mean, max }];
}

async function readSeries(
  snapshot: Snapshot,
  { scope, profileId }: VisibleReadings,
  query: SeriesQuery,
): Promise<Series> {
  const chartable = (await slotsOf(snapshot.db, [profileId])).flatMap(({ fields, time_field }) =>
    fields.flatMap(({ name, type }) => (NOT_NUMERIC.includes(type) || name === time_field?.name ? [] : name)),
  );
  const fields = [...new Set(chartable)];
  const field = query.field ?? fields[0];
  const empty = { field: field ?? null, fields, step_ms: 0, sampled: false, points: [] };
  if (!field) return empty;
  if (!fields.includes(field)) throw invalid("field", "must be a numeric or boolean field of the device's profile");

  const endOf = async (newestFirst: boolean): Promise<number | undefined> =>
    (await readReadings(snapshot, scope, { newestFirst, limit: 1 }))[0]?.reading_ms;
  const [fromMs, lastMs] = await Promise.all([endOf(false), endOf(true)]);
  if (fromMs === undefined || lastMs === undefined) return empty;
  const stepMs = Math.ceil((lastMs - fromMs + 1) / query.points);
  const perStep = Math.floor(MOST_READINGS / query.points);
  const steps = await sampleReadings(snapshot, { ...scope, fromMs, beforeMs: lastMs + 1 }, stepMs, perStep + 1);
  const sampled = steps.some((step) => step.length > perStep);
  return { field, fields, step_ms: stepMs, sampled, points: steps.flatMap((step) => pointOf(step, field)) };
}

/** One field over time, in at most `points` equal steps from the range's first reading to its last. */
export function readingSeries(app: App, actor: Actor, deviceId: string, query: SeriesQuery): Promise<Series> {
  return withReadings(app, actor, deviceId, query, (snapshot, visible) => readSeries(snapshot, visible, query));
}
