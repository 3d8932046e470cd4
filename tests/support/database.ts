import postgres from "postgres";
import { migrate } from "../../src/db/migrate.ts";
import { DATA_STEPS } from "../../src/maintenance/upgrade/steps.ts";
import { createLog } from "../../src/platform/log.ts";
import { readSettings } from "../../src/platform/settings.ts";
import { testClusterUrl } from "./cluster.ts";

export type TestDatabase = { url: string; drop(): Promise<void> };

let count = 0;
let template: Promise<void> | undefined;

/** A database of its own with every migration applied. */
export async function createTestDatabase(): Promise<TestDatabase> {
  template ??= createTemplate();
  await template;
  return cloneDatabase("migrated");
}

/** A database of its own with no tables. */
export function createEmptyDatabase(): Promise<TestDatabase> {
  return cloneDatabase("template0");
}

async function createTemplate(): Promise<void> {
  await administer("create database migrated");
  await migrateTestDatabase(await testClusterUrl("migrated"));
}

/** Migrates without opening a keyring, which would tie the database to one master key. */
export function migrateTestDatabase(url, options = {}) {
  const keyring = () => Promise.reject(new Error("This migration has no keyring."));
  const environment = { settings: readSettings({}), log: createLog("error"), keyring };
  return migrate(url, { environment, steps: DATA_STEPS, report() {}, ...options });
}

async function cloneDatabase(source: string): Promise<TestDatabase> {
  const name = `test_${++count}`;
  await administer(`create database ${name} template ${source}`);
  return { url: await testClusterUrl(name), drop: () => administer(`drop database if exists ${name} with (force)`) };
}

async function administer(statement: string): Promise<void> {
  const sql = postgres(await testClusterUrl(), { max: 1, onnotice() {} });
  try {
    await sql.unsafe(statement);
  } finally {
    await sql.end();
  }
}
