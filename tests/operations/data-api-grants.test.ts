import { expect, test } from "bun:test";
import postgres from "postgres";
import { revokeDataApiGrants } from "../../src/db/data-api-grants.ts";
import { createEmptyDatabase } from "../support/database.ts";
import { startWaybill } from "../support/waybill.ts";

const ROLES = ["anon", "authenticated", "service_role"];
const KINDS = ["tables", "sequences", "functions"];

/** A database as an older Supabase project has it, whose user is no superuser. */
async function supabaseProject() {
  const database = await createEmptyDatabase();
  const url = new URL(database.url);
  const owner = `${url.pathname.slice(1)}_owner`;
  await using admin = postgres(database.url, { max: 1 });
  for (const role of ROLES) {
    await admin.unsafe(`do $$ begin create role ${role}; exception when duplicate_object then end $$`);
  }
  await admin.unsafe(`create role ${owner} login; grant create on schema public to ${owner}`);
  for (const kind of KINDS) {
    await admin.unsafe(`alter default privileges for role ${owner} in schema public grant all on ${kind} to ${ROLES}`);
  }
  url.username = owner;
  return { url: url.href, [Symbol.asyncDispose]: database.drop };
}

/** The names of everything in the schema that one of the roles may use in any way. */
async function reachable(sql) {
  const rows = await sql`select distinct name from unnest(${ROLES}::text[]) as role, lateral (
      select relname from pg_class where relnamespace = 'public'::regnamespace and case
        when relkind = 'S' then has_sequence_privilege(role, oid, 'usage, select, update')
        else has_table_privilege(role, oid, 'select, insert, update, delete, truncate, references, trigger') end
      union all
      select proname from pg_proc where pronamespace = 'public'::regnamespace and has_function_privilege(role, oid, 'execute')
    ) as found(name) order by name`;
  return rows.map((row) => row.name);
}

const PARTITIONED = `
  create table waybill_days (id bigserial, day date) partition by range (day);
  create table day_one partition of waybill_days for values from ('2027-01-01') to ('2027-01-02')`;

test("Supabase's roles reach nothing in a new database, nor what is created later", async () => {
  await using database = await supabaseProject();
  await using wb = await startWaybill({ database });
  await (await wb.createWorkspace()).publish();
  expect(await reachable(wb.sql)).toEqual([]);

  await wb.sql.unsafe(`${PARTITIONED}; create table made_later (); create sequence counted_later`);
  expect(await reachable(wb.sql)).toEqual([]);

  await wb.sql`create function waybill_later(integer) returns integer language sql as 'select 1'`;
  await revokeDataApiGrants(wb.app.db);
  expect(await reachable(wb.sql)).toEqual([]);
});

test("a start takes the grants of an existing database back, and leaves another application's", async () => {
  await using database = await supabaseProject();
  await using before = await startWaybill({ database });
  const ws = await before.createWorkspace();
  await before.sql.unsafe(`${PARTITIONED}; create table shop_orders (id serial)`);
  for (const kind of KINDS) await before.sql.unsafe(`grant all on all ${kind} in schema public to ${ROLES}, public`);
  expect(await reachable(before.sql)).toEqual(expect.arrayContaining(["api_keys", "day_one", "waybill_now"]));

  await using after = await startWaybill({ database });

  expect(await reachable(after.sql)).toEqual(["shop_orders", "shop_orders_id_seq"]);
  await after.workspace(ws).publish();
});
