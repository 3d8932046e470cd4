import type { Values } from "./codec.ts";
import { unwrap } from "./field.ts";
import type { SlotDefinition } from "./schema.ts";

export const TIME_SOURCES = ["transaction", "sample_interval", "time_field"] as const;
export type TimeSource = (typeof TIME_SOURCES)[number];

export type ReadingTime = { ms: number; source: TimeSource };

/** What a record's time field held, and when it arrived. A float field that held NaN or infinity gives null. */
export type ClockReport = { value: number | null; unit: "s" | "ms"; receivedMs: number };

// A device whose clock was never set reports 1970, or anything at all.
export const EARLIEST_MS: number = Date.UTC(2020, 0, 1);
// A believed time that lies ahead makes the readings of a corrected clock late for as long.
export const FURTHEST_AHEAD_MS = 300_000;

export function clockReport({ time_field }: SlotDefinition, values: Values, receivedMs: number): ClockReport | null {
  if (!time_field) return null;
  const value = unwrap(values[time_field.name], "$integer");
  return { value: value === null ? null : Number(value), unit: time_field.unit, receivedMs };
}

export function reportedMs({ value, unit }: ClockReport): number {
  return Math.round((value ?? Number.NaN) * (unit === "s" ? 1000 : 1));
}

export function isBelieved(ms: number, receivedMs: number): boolean {
  return ms >= EARLIEST_MS && ms <= receivedMs + FURTHEST_AHEAD_MS;
}

/** The time of the record at `index` among the `count` of a frame, and where that time came from. */
export function readingTime(
  definition: SlotDefinition,
  values: Values,
  index: number,
  count: number,
  transactionMs: number,
): ReadingTime {
  const { sample_interval_ms } = definition;
  const report = clockReport(definition, values, transactionMs);
  if (report) {
    const ms = reportedMs(report);
    if (isBelieved(ms, transactionMs)) return { ms, source: "time_field" };
  } else if (sample_interval_ms && index < count - 1) {
    return { ms: transactionMs - Math.round((count - 1 - index) * sample_interval_ms), source: "sample_interval" };
  }
  return { ms: transactionMs, source: "transaction" };
}
