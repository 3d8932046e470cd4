import { eq, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { dropPartition, hasPartition, PARTITIONED_TABLES, type PartitionedTable } from "../../db/partitions.ts";
import { periods } from "../../db/tables/cell/log.ts";
import { firstIdAt } from "../../events/ids.ts";
import { spanOfPeriod } from "../../events/positions.ts";
import type { Horizons } from "./horizons.ts";
import { deleteRows } from "./leftovers.ts";
import { copyLongReadingsOf } from "./long-readings.ts";
import { OLDEST_NEEDED } from "./needed.ts";
import { lookUp, type Pass } from "./pass.ts";

type Sealed = { number: number; newest_ms: number };

/** The sealed periods whose events are all below the horizon, and below all that waiting work needs. */
async function expiredPeriods(app: App, horizonMs: number, among = sql`true`): Promise<Sealed[]> {
  const expired = await app.db.execute<Sealed>(sql`
    select number, newest_ms from periods where newest_ms < ${horizonMs} and ${among} order by number`);
  if (expired.length === 0) return [];
  const [needed] = await lookUp<{ id: string | null }>(
    app,
    sql`select min(${OLDEST_NEEDED}::text collate "C") as id from workspace_state w where w.deleted_at is null`,
  );
  return expired.filter(({ newest_ms }) => !needed?.id || needed.id >= firstIdAt(newest_ms + 1));
}

async function drop(app: App, table: PartitionedTable, period: number): Promise<boolean> {
  const outcome = await dropPartition(app.db, table, period);
  if (outcome === "dropped") app.metrics.droppedPartitions.inc({ table });
  if (outcome === "in use")
    app.log.info({ table, period }, "an expired partition is in use, and will be dropped later");
  return outcome !== "in use";
}

export async function* dropExpiredPayloads(app: App, { payloads_before_ms }: Horizons): Pass {
  for (const { number } of await expiredPeriods(app, payloads_before_ms, hasPartition("payloads"))) {
    if (!(await drop(app, "payloads", number))) return;
    yield;
  }
}

/** The period's row goes last, so the next pass finishes whatever this one leaves. */
export async function* dropExpiredPeriods(app: App, { history_before_ms, trustedMs }: Horizons): Pass {
  for (const { number, newest_ms } of await expiredPeriods(app, history_before_ms)) {
    const span = spanOfPeriod(number);
    yield* copyLongReadingsOf(app, span, newest_ms, trustedMs);
    // Events come first: without its outcomes, a delivered event would look pending.
    for (const table of PARTITIONED_TABLES) if (!(await drop(app, table, number))) return;
    yield* deleteRows(
      app,
      "blocks",
      sql`select old.ctid from workspace_state w cross join generate_series(0, w.era) as eras(era) cross join lateral (
        select ctid from blocks where workspace = w.number and era = eras.era and first_id < ${firstIdAt(newest_ms + 1)}
          and block >= ${span.from}::bigint and block < ${span.until}::bigint order by first_id) as old`,
    );
    await app.db.delete(periods).where(eq(periods.number, number));
    yield;
  }
}
