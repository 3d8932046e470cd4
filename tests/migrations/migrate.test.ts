import { expect, test } from "bun:test";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import { connect } from "../../src/db/connection.ts";
import { MIGRATIONS_FOLDER, readMigrations } from "../../src/db/migrations/files.ts";
import { unfinishedSteps } from "../../src/db/migrations/progress.ts";
import { backgroundStepsJob } from "../../src/maintenance/upgrade/background.ts";
import { DATA_STEPS } from "../../src/maintenance/upgrade/steps.ts";
import { StartupError } from "../../src/platform/errors.ts";
import { spawnWaybill } from "../support/process.ts";
import { until } from "../support/until.ts";
import { copyStep, fixtureDatabase, folderOf, MIGRATIONS, ROWS } from "./fixture.ts";

const { old, drop_old, ...rest } = MIGRATIONS;
const UP_TO_NEW = { old, ...rest };
const WHOLE = { rows: ROWS, numbers: ROWS };

/** Keeps a table in use, as a backup does, until the returned function is called. */
async function useTable(client, table) {
  const connection = await client.reserve();
  await connection`begin`;
  await connection`select from ${client(table)}`;
  return () => connection`commit`.then(() => connection.release());
}

test("every data step has a name of its own, and names migrations that exist", () => {
  const migrations = readMigrations(MIGRATIONS_FOLDER).map(({ name }) => name);
  const named = DATA_STEPS.flatMap(({ migration, neededBy }) => [migration, neededBy ?? migration]);
  expect(named.filter((name) => !migrations.includes(name))).toEqual([]);
  expect(new Set(DATA_STEPS.map(({ name }) => name)).size).toBe(DATA_STEPS.length);
});

test("a migration that fails changes nothing, and those before it stay", async () => {
  await using database = await fixtureDatabase();
  const failing = { old, new: "create table new (n int);--> statement-breakpoint\nselect 1 / 0" };
  await expect(database.migrate(failing)).rejects.toThrow();
  expect(await database.applied()).toBe(1);
  expect(await database.migrate(UP_TO_NEW)).toBe(1);
});

test("the role's limit on a statement does not apply", async () => {
  await using database = await fixtureDatabase();
  const [{ name }] = await database.sql`select current_database() as name`;
  await database.sql`alter database ${database.sql(name)} set statement_timeout = '500ms'`;
  expect(await database.migrate({ slow: "select pg_sleep(0.7)" })).toBe(1);
});

test("a blocking step ends before the next migration, and shows its progress", async () => {
  await using database = await fixtureDatabase();
  await database.migrate({ old });
  await database.migrate(MIGRATIONS, { steps: [copyStep()] });
  expect(await database.copied()).toEqual(WHOLE);
  expect([...database.reports.slice(0, 2), ...database.reports.slice(-2)]).toEqual([
    "Applying migration new.",
    "Copying numbers: 10% (100 of about 1,000).",
    "Copying numbers: finished, 1,000 in all.",
    "Applying migration drop_old.",
  ]);
});

test("a step whose plan refuses undoes its migration, and one with nothing to do never runs", async () => {
  await using database = await fixtureDatabase();
  const plan = () => Promise.reject(new StartupError("No room."));
  await expect(database.migrate(UP_TO_NEW, { steps: [copyStep({ plan })] })).rejects.toThrow("No room.");
  expect(await database.applied()).toBe(1);
  await database.migrate(UP_TO_NEW, { steps: [copyStep({ plan: async () => null })] });
  expect(await database.copied()).toEqual({ rows: 0, numbers: 0 });
});

test("after kill -9 within a batch, the next start goes on from the last commit", async () => {
  await using database = await fixtureDatabase();
  const command = [process.execPath, join(import.meta.dir, "stuck-migrator.ts")];
  await using child = spawnWaybill([database.url, folderOf(MIGRATIONS)], { command });
  const sleeping = () =>
    database.sql`select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`;
  await child.waitUntil(async () => (await sleeping()).length);
  await child.stop("SIGKILL");

  const cursors = [];
  await database.migrate(MIGRATIONS, { steps: [copyStep({ during: async (cursor) => void cursors.push(cursor) })] });
  expect(cursors).toEqual([400, 500, 600, 700, 800, 900]);
  expect(await database.copied()).toEqual(WHOLE);
});

test("a step goes on over a new connection when its own is ended", async () => {
  await using database = await fixtureDatabase();
  const cutAt = new Set([300, 600]);
  async function during(cursor, tx) {
    if (cutAt.delete(cursor)) await tx.execute(sql`select pg_terminate_backend(pg_backend_pid())`);
  }
  await database.migrate(MIGRATIONS, { steps: [copyStep({ during })] });
  expect(await database.copied()).toEqual(WHOLE);
  expect(database.reports.filter((line) => line.includes("was lost"))).toHaveLength(2);
});

test("a stop ends a step between batches, and a program that lacks the step refuses the database", async () => {
  await using database = await fixtureDatabase();
  const stop = new AbortController();
  const steps = [copyStep({ during: async (cursor) => void (cursor === 200 && stop.abort()) })];
  await expect(database.migrate(MIGRATIONS, { steps, signal: stop.signal })).rejects.toThrow("was stopped");
  expect(await database.copied()).toEqual({ rows: 300, numbers: 300 });
  await expect(database.migrate(MIGRATIONS)).rejects.toThrow('"Copying numbers" has not finished');
});

test("migrators that start together do everything once", async () => {
  await using database = await fixtureDatabase();
  const counts = await Promise.all([1, 2, 3].map(() => database.migrate(MIGRATIONS, { steps: [copyStep()] })));
  expect(counts.sort()).toEqual([0, 0, 3]);
  expect(await database.copied()).toEqual(WHOLE);
});

test("a migration that waits for a table lets others use it, and goes on when it is free", async () => {
  await using database = await fixtureDatabase();
  await database.migrate({ old });
  const release = await useTable(database.sql, "old");
  const widened = { old, widen: "alter table old add column note text" };
  await expect(database.migrate(widened, { patienceMs: 0 })).rejects.toThrow("can't lock a table");

  const migrating = database.migrate(widened);
  await until(
    async () => (await database.sql`select from pg_locks where relation = 'old'::regclass and not granted`).length,
  );
  await database.sql`insert into old values (0)`;
  await until(() => database.reports.some((line) => line.includes("Trying again")));
  await release();
  expect(await migrating).toBe(1);
});

test("an index is built concurrently, also after a build that failed", async () => {
  await using database = await fixtureDatabase();
  const indexed = { old, index: 'CREATE UNIQUE INDEX CONCURRENTLY "old_n" ON "old" USING btree ("n");' };
  await database.migrate({ old });
  await database.sql`insert into old values (1)`;
  await expect(database.migrate(indexed)).rejects.toThrow();
  await database.sql`delete from old where n = 1`;
  await database.migrate(indexed);
  expect([...(await database.sql`select indisvalid from pg_index where indrelid = 'old'::regclass`)]).toEqual([
    { indisvalid: true },
  ]);
});

test("a background step is left to the servers, which share it and can tell how far it is", async () => {
  await using database = await fixtureDatabase();
  const steps = [copyStep({ mode: "background" })];
  await database.migrate(UP_TO_NEW, { steps });
  const db = connect(database.url);
  await using _pool = { [Symbol.asyncDispose]: () => db.$client.end() };
  const lines = [];
  const app = { db, log: { info: (line) => lines.push(line) } } as never;
  const jobs = [backgroundStepsJob(app, steps), backgroundStepsJob(app, steps)];

  await jobs[0].run();
  expect(await unfinishedSteps(db)).toEqual([
    { name: "copy", title: "Copying numbers", done: 100, total: ROWS, percent: 10, finished: false },
  ]);
  await until(async () => !(await Promise.all(jobs.map((job) => job.run()))).includes(true));

  expect(await unfinishedSteps(db)).toEqual([]);
  expect(await database.copied()).toEqual(WHOLE);
  expect(lines.at(-1)).toBe("Copying numbers: finished, 1,000 in all.");
});

test("a migration that needs a background step finishes it first", async () => {
  await using database = await fixtureDatabase();
  await database.migrate(UP_TO_NEW, { steps: [copyStep({ mode: "background" })] });
  await database.migrate(
    { ...UP_TO_NEW, drop_old },
    { steps: [copyStep({ mode: "background", neededBy: "drop_old" })] },
  );
  expect(await database.copied()).toEqual(WHOLE);
});
