import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readMigrationFiles } from "drizzle-orm/migrator";

/** `name` is the file's, without `.sql`. */
export type Migration = { number: number; name: string; hash: string; statements: string[] };

export const MIGRATIONS_FOLDER: string = join(import.meta.dirname, "..", "..", "..", "drizzle");

/** Drizzle's own migrator takes no lock, needs a schema of its own and accepts a newer database. Only its reader is used. */
export function readMigrations(folder: string): Migration[] {
  const { entries } = JSON.parse(readFileSync(join(folder, "meta", "_journal.json"), "utf8"));
  return readMigrationFiles({ migrationsFolder: folder }).map(({ hash, sql }, number) => ({
    number,
    name: entries[number].tag,
    hash,
    statements: sql,
  }));
}
