import { join } from "node:path";
import { sql } from "drizzle-orm";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { StartupError } from "../platform/errors.ts";
import type { Database } from "./connection.ts";
import { revokeDataApiDefaults, revokeDataApiGrants } from "./data-api-grants.ts";

const MIGRATIONS_FOLDER = join(import.meta.dirname, "..", "..", "drizzle");
const MIGRATION_LOCK = 0x57617962;

/**
 * Applies what is missing in one transaction, and returns how many. Drizzle's own migrator takes no lock, needs a
 * schema of its own and accepts a newer database, so only its reader is used.
 */
export function migrate(db: Database, migrationsFolder: string = MIGRATIONS_FOLDER): Promise<number> {
  const known = readMigrationFiles({ migrationsFolder });
  return db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    const [server] = await tx.execute<{ version: number; encoding: string }>(
      sql`select current_setting('server_version_num')::int as version, current_setting('server_encoding') as encoding`,
    );
    if (Number(server?.version) < 150_000) throw new StartupError("Waybill needs PostgreSQL 15 or later.");
    if (server?.encoding !== "UTF8") throw new StartupError("The database's encoding must be UTF8.");

    await revokeDataApiDefaults(tx);
    await tx.execute(sql`create table if not exists waybill_migrations (
      number integer primary key, hash text not null, applied_at timestamptz not null default now())`);
    const applied = await tx.execute<{ hash: string }>(sql`select hash from waybill_migrations order by number`);
    if (applied.length > known.length) {
      throw new StartupError(
        `The database is newer than this program: it has ${applied.length} migrations, and this version of Waybill ` +
          `knows ${known.length}. Upgrade Waybill.`,
      );
    }
    for (const [number, migration] of known.entries()) {
      if (number < applied.length) {
        if (applied[number]?.hash === migration.hash) continue;
        throw new StartupError(`The database's migration ${number} is not the one that this program has.`);
      }
      for (const statement of migration.sql) await tx.execute(sql.raw(statement));
      await tx.execute(sql`insert into waybill_migrations (number, hash) values (${number}, ${migration.hash})`);
    }
    // At every start, since a restored dump is granted anew.
    await revokeDataApiGrants(
      tx,
      known.flatMap((migration) => migration.sql),
    );
    return known.length - applied.length;
  });
}
