import type { Values } from "./codec.ts";
import { unwrap } from "./field.ts";
import type { SlotDefinition } from "./schema.ts";

export type ReadingTime = { ms: number; source: "transaction" | "sample_interval" | "time_field" };

// A device whose clock was never set reports 1970, or anything at all.
const EARLIEST_MS = Date.UTC(2020, 0, 1);
const FURTHEST_AHEAD_MS = 86_400_000;

/** The time of the record at `index` among the `count` of a frame, and where that time came from. */
export function readingTime(
  definition: SlotDefinition,
  values: Values,
  index: number,
  count: number,
  transactionMs: number,
): ReadingTime {
  const { time_field, sample_interval_ms } = definition;
  if (time_field) {
    const reported = Number(unwrap(values[time_field.name], "$integer"));
    const ms = Math.round(time_field.unit === "s" ? reported * 1000 : reported);
    if (ms >= EARLIEST_MS && ms <= transactionMs + FURTHEST_AHEAD_MS) return { ms, source: "time_field" };
  } else if (sample_interval_ms && index < count - 1) {
    return { ms: transactionMs - Math.round((count - 1 - index) * sample_interval_ms), source: "sample_interval" };
  }
  return { ms: transactionMs, source: "transaction" };
}
