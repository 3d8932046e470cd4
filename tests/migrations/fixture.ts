import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import postgres from "postgres";
import { createEmptyDatabase, migrateTestDatabase } from "../support/database.ts";
import { scratchFolder } from "../support/scratch.ts";

export const ROWS = 1000;
export const BATCH = 100;

export const MIGRATIONS = {
  old: `create table old as select generate_series(1, ${ROWS}) as n`,
  // With no key, so that a batch which took effect twice would show.
  new: "create table new (n int)",
  drop_old: "drop table old",
};

/** A folder with these migrations, by name. */
export function folderOf(migrations) {
  const folder = scratchFolder();
  mkdirSync(join(folder, "meta"));
  const entries = Object.keys(migrations).map((tag, when) => ({ tag, when, breakpoints: true }));
  writeFileSync(join(folder, "meta/_journal.json"), JSON.stringify({ entries }));
  for (const [tag, text] of Object.entries(migrations)) writeFileSync(join(folder, `${tag}.sql`), text as string);
  return folder;
}

/** Copies `old` to `new`. `during` is called in each batch, after its write. */
export function copyStep({ during = async (_cursor, _tx) => {}, ...fields } = {}) {
  return {
    name: "copy",
    title: "Copying numbers",
    migration: "new",
    mode: "blocking" as const,
    plan: async () => ({ total: ROWS, cursor: 0 }),
    async run({ tx }, after) {
      await tx.execute(sql`insert into new select n from old where n > ${after} and n <= ${after + BATCH}`);
      await during(after, tx);
      return { done: BATCH, next: after + BATCH < ROWS ? after + BATCH : null };
    },
    ...fields,
  };
}

export async function fixtureDatabase() {
  const { url, drop } = await createEmptyDatabase();
  const client = postgres(url, { onnotice() {} });
  const reports = [];
  const report = (message) => reports.push(message);
  return {
    url,
    sql: client,
    reports,
    migrate: (migrations, options = {}) =>
      migrateTestDatabase(url, { folder: folderOf(migrations), steps: [], report, ...options }),
    applied: async () => (await client`select from waybill_migrations`).length,
    copied: async () => (await client`select count(*)::int as rows, count(distinct n)::int as numbers from new`)[0],
    [Symbol.asyncDispose]: () => client.end({ timeout: 0 }).then(drop),
  };
}
