import { until } from "./until.ts";

/** Statistics then come when a test asks for them, and no vacuum adds to what was read. */
export async function withoutAutovacuum({ sql }) {
  const tables = await sql`select relname from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace`;
  for (const { relname } of tables) await sql`alter table ${sql(relname)} set (autovacuum_enabled = false)`;
}

/** Stops the server, and gives the rows and pages read so far from each table. Partitions count as their table. */
export async function readsAtStop({ sql, stop }, tables) {
  await stop();
  // A backend reports its statistics as it ends.
  const backends = () =>
    sql`select from pg_stat_activity where datname = current_database() and application_name like 'waybill%'`;
  await until(async () => (await backends()).length === 0);
  const reads = await sql`
    select name, sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::int as rows, sum(heap_blks_hit + idx_blks_hit)::int as pages
    from pg_stat_user_tables t join pg_statio_user_tables using (relid),
      lateral (select coalesce(pg_partition_root(relid), relid)::regclass::text as name) as root
    where name in ${sql(tables)} group by name`;
  return [...reads];
}
