import { sql } from "drizzle-orm";
import type { Queries } from "./connection.ts";

/** The positions that a period, and so a partition, has room for. */
export const PERIOD_SIZE = 2 ** 32;

// Truncation is off because it takes a lock that stops readers. Each analysis makes every connection plan again.
const LOG_STORAGE =
  "autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false";

/** The tables that have a partition for each period, with the storage parameters of a partition. */
const STORAGE = {
  events: LOG_STORAGE,
  payloads: LOG_STORAGE,
  postings: LOG_STORAGE,
  // A row grows as its block is delivered, and needs room on its page for that.
  outcomes: `${LOG_STORAGE}, fillfactor = 85`,
};

export type PartitionedTable = keyof typeof STORAGE;
export const PARTITIONED_TABLES = Object.keys(STORAGE) as PartitionedTable[];

const LOCK_TIMEOUT = "1s";

export function partitionName(table: PartitionedTable, period: number): string {
  return `${table}_${period}`;
}

/**
 * Makes those of a period's partitions that are missing, all or none, in the caller's transaction if there is one.
 * Unlike `create table ... partition of`, attaching takes no lock that a reader, a writer or `pg_dump` conflicts with.
 */
export async function createPartitions(db: Queries, period: number): Promise<void> {
  const [from, until] = [period * PERIOD_SIZE, (period + 1) * PERIOD_SIZE];
  const steps = PARTITIONED_TABLES.map((table) => {
    const partition = partitionName(table, period);
    return `if to_regclass('${partition}') is null then
      create table ${partition} (like ${table} including all) with (${STORAGE[table]});
      alter table ${table} attach partition ${partition} for values from (${from}) to (${until});
    end if;`;
  });
  // Two callers take turns at the first lock, so the second finds the tables made.
  await db.execute(
    sql.raw(`do $$ declare callers_timeout text := current_setting('lock_timeout'); begin
      perform set_config('lock_timeout', '${LOCK_TIMEOUT}', true);
      lock table ${PARTITIONED_TABLES.map((table) => `only ${table}`).join(", ")} in share update exclusive mode;
      ${steps.join("\n")}
      perform set_config('lock_timeout', callers_timeout, true);
    end $$`),
  );
}
