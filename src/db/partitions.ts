import { type SQL, sql } from "drizzle-orm";
import { errorCode } from "../platform/errors.ts";
import { quoted } from "./cells/cell.ts";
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

/** An unqualified name would find the first cell's partition where an added cell lacks its own. */
function partitionExists(name: SQL): SQL {
  return sql`to_regclass(quote_ident(current_schema()) || '.' || ${name}) is not null`;
}

/** For a row of `periods`. */
export function hasPartition(table: PartitionedTable): SQL {
  return partitionExists(sql`${sql.raw(`'${table}_'`)} || number`);
}

/**
 * Makes those of a period's partitions that are missing, all or none, in the caller's transaction if there is one.
 * Unlike `create table ... partition of`, attaching takes no lock that a reader, a writer or `pg_dump` conflicts with.
 */
export async function createPartitions(db: Queries, period: number): Promise<void> {
  const [from, until] = [period * PERIOD_SIZE, (period + 1) * PERIOD_SIZE];
  const steps = PARTITIONED_TABLES.map((table) => {
    const partition = partitionName(table, period);
    return sql`if not ${partitionExists(sql.raw(`'${partition}'`))} then ${sql.raw(`
      create table ${partition} (like ${table} including all) with (${STORAGE[table]});
      alter table ${table} attach partition ${partition} for values from (${from}) to (${until});`)}
    end if;`;
  });
  const parents = PARTITIONED_TABLES.map((table) => `only ${table}`).join(", ");
  // The first lock serialises two callers, so the second finds the tables made.
  await db.execute(sql`do $$ declare callers_timeout text := current_setting('lock_timeout'); begin
      perform set_config('lock_timeout', ${sql.raw(`'${LOCK_TIMEOUT}'`)}, true);
      lock table ${sql.raw(parents)} in share update exclusive mode;
      ${sql.join(steps, sql` `)}
      perform set_config('lock_timeout', callers_timeout, true);
    end $$`);
}

/** Above PostgreSQL's `deadlock_timeout` of 1 s, after which an autovacuum gives way. */
const DROP_LOCK_TIMEOUT = "1500ms";
const CONTENDED = /^(55P03|40P01)$/;

/** Another user's session hides when its transaction began, and so counts as long. */
const longReaders = (table: string): string => `select from pg_locks join pg_stat_activity using (pid)
  where relation = '${table}'::regclass and datname = current_database()
    and (xact_start > clock_timestamp() - interval '500 ms') is not true`;

/**
 * Detaches a partition concurrently and then drops it, so that no lock is ever asked for which work on the parent would
 * queue behind. While a long reader such as `pg_dump` has the table, the partition stays hidden and half detached, and
 * a later call finishes the work.
 */
export async function dropPartition(
  db: Database,
  parent: PartitionedTable,
  period: number,
): Promise<"dropped" | "absent" | "in use"> {
  const schema = db.cell ? `${quoted(db.cell.schema)}.` : "";
  const [table, partition] = [schema + parent, schema + partitionName(parent, period)];
  const dropLock = `hashtextextended('waybill drop partition', ${db.cell?.number ?? 0})`;
  // A concurrent detach can't run in a transaction, so the timeout and the lock belong to the session.
  using session = await db.$client.reserve();
  try {
    await session.unsafe(`select pg_advisory_lock(${dropLock})`);
    await session.unsafe(`set lock_timeout = '${DROP_LOCK_TIMEOUT}'`);
    // A table can have only one unfinished detach.
    const [unfinished] = await session.unsafe(`select inhrelid::regclass::text as name from pg_inherits
      where inhparent = '${table}'::regclass and inhdetachpending`);
    if (unfinished) await session.unsafe(`alter table ${table} detach partition ${unfinished.name} finalize`);
    const [found] = await session.unsafe(`select relispartition from pg_class where oid = to_regclass('${partition}')`);
    if (!found) return "absent";
    if (db.cell?.distributed) {
      // Citus has no concurrent detach. The drop takes the parent's lock, and writers would queue while it waits for it.
      if ((await session.unsafe(longReaders(table))).length > 0) return "in use";
    } else if (found.relispartition) {
      await session.unsafe(`alter table ${table} detach partition ${partition} concurrently`);
    }
    await session.unsafe(`drop table ${partition}`);
    return "dropped";
  } catch (error) {
    if (CONTENDED.test(errorCode(error) ?? "")) return "in use";
    throw error;
  } finally {
    await session.unsafe(`select pg_advisory_unlock(${dropLock})`);
    await session.unsafe("reset lock_timeout");
  }
}
