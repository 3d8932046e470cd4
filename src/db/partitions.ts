import { sql } from "drizzle-orm";
import { errorCode } from "../platform/errors.ts";
import type { Database, Queries } from "./connection.ts";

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
  // The first lock serialises two callers, so the second finds the tables made.
  await db.execute(
    sql.raw(`do $$ declare callers_timeout text := current_setting('lock_timeout'); begin
      perform set_config('lock_timeout', '${LOCK_TIMEOUT}', true);
      lock table ${PARTITIONED_TABLES.map((table) => `only ${table}`).join(", ")} in share update exclusive mode;
      ${steps.join("\n")}
      perform set_config('lock_timeout', callers_timeout, true);
    end $$`),
  );
}

/** Above PostgreSQL's `deadlock_timeout` of 1 s, after which an autovacuum gives way. */
const DROP_LOCK_TIMEOUT = "1500ms";
const DROP_LOCK = "hashtextextended('waybill drop partition', 0)";
const CONTENDED = /^(55P03|40P01)$/;

/**
 * Detaches a partition concurrently and then drops it, so that no lock is ever asked for which work on the parent would
 * queue behind. While a long reader such as `pg_dump` has the table, the partition stays hidden and half detached, and
 * a later call finishes the work.
 */
export async function dropPartition(
  db: Database,
  table: PartitionedTable,
  period: number,
): Promise<"dropped" | "absent" | "in use"> {
  const partition = partitionName(table, period);
  // A concurrent detach can't run in a transaction, so the timeout and the lock belong to the session.
  using session = await db.$client.reserve();
  try {
    await session.unsafe(`select pg_advisory_lock(${DROP_LOCK})`);
    await session.unsafe(`set lock_timeout = '${DROP_LOCK_TIMEOUT}'`);
    // A table can have only one unfinished detach.
    const [unfinished] = await session.unsafe(`select inhrelid::regclass::text as name from pg_inherits
      where inhparent = '${table}'::regclass and inhdetachpending`);
    if (unfinished) await session.unsafe(`alter table ${table} detach partition ${unfinished.name} finalize`);
    const [found] = await session.unsafe(`select relispartition from pg_class where oid = to_regclass('${partition}')`);
    if (!found) return "absent";
    if (found.relispartition) await session.unsafe(`alter table ${table} detach partition ${partition} concurrently`);
    await session.unsafe(`drop table ${partition}`);
    return "dropped";
  } catch (error) {
    if (CONTENDED.test(errorCode(error) ?? "")) return "in use";
    throw error;
  } finally {
    await session.unsafe(`select pg_advisory_unlock(${DROP_LOCK})`);
    await session.unsafe("reset lock_timeout");
  }
}
