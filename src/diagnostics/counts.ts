import { type SQL, sql } from "drizzle-orm";
import type { Tally } from "../db/tables/cell/live.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { iso } from "../platform/time.ts";

/** `failed` counts dead letters. `queued` counts retries and replays too. */
export type Counts = Required<Tally>;

/** `at` is the start of the interval. */
export type Point = Counts & { at: string };

export const NO_COUNTS: Counts = {
  queued: 0,
  skipped: 0,
  delivered: 0,
  failed: 0,
  failed_attempts: 0,
  unknown_attempts: 0,
};

const NAMES = Object.keys(NO_COUNTS) as (keyof Counts)[];
const each = (write: (name: string) => string): SQL => sql.raw(NAMES.map(write).join(", "));

/** `steps` intervals of `stepMs`, the last of which is the running one. */
export type Span = { fromMs: number; stepMs: number; steps: number };

export function spanUpTo(nowMs: number, stepMs: number, steps: number): Span {
  return { fromMs: nowMs - (nowMs % stepMs) - (steps - 1) * stepMs, stepMs, steps };
}

export type CountRow = Counts & { destination_id: string | null; step: number };

/** Sums the minute table and the lanes' running minutes. Without `apart`, all destinations are summed together. */
export async function readCounts(
  { db, workspaceId, nowMs }: Snapshot,
  { fromMs, stepMs }: Pick<Span, "fromMs" | "stepMs">,
  { apart, only }: { apart: boolean; only?: string },
): Promise<CountRow[]> {
  const chosen = sql`workspace_id = ${workspaceId} and ${only ? sql`destination_id = ${only}` : sql`true`}`;
  const rows = await db.execute<CountRow>(sql`
    select ${apart ? sql`destination_id` : sql`null`} as destination_id,
      floor((minute_ms - ${fromMs}) / ${stepMs})::int as step,
      ${each((name) => `coalesce(sum(${name}), 0)::float8 as ${name}`)}
    from (
      select destination_id, minute_ms, ${each(String)} from destination_minutes where ${chosen} and minute_ms >= ${fromMs}
      union all
      select destination_id, tally_ms, ${each((name) => `(tally::json ->> '${name}')::int`)}
      from lanes where ${chosen} and tally_ms >= ${fromMs}) minutes
    where minute_ms <= ${nowMs}
    group by 1, 2`);
  return [...rows];
}

export function sumOf(rows: Counts[]): Counts {
  const total = { ...NO_COUNTS };
  for (const row of rows) for (const name of NAMES) total[name] += row[name];
  return total;
}

/** One point for every interval, the empty ones too. */
export function seriesOf({ fromMs, stepMs, steps }: Span, rows: CountRow[]): Point[] {
  const byStep = Map.groupBy(rows, (row) => row.step);
  return Array.from({ length: steps }, (_, step) => ({
    at: iso(fromMs + step * stepMs),
    ...sumOf(byStep.get(step) ?? []),
  }));
}
