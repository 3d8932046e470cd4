import { statfs } from "node:fs/promises";
import { sql } from "drizzle-orm";
import { StartupError } from "../../platform/errors.ts";
import type { UpgradeStep } from "./steps.ts";

/** Events and envelopes exist twice until the old tables are dropped, and the log's rows are wider. */
const GROWTH = 1.5;

const megabytes = (bytes: number): string => `${Math.ceil(bytes / 1e6).toLocaleString("en-US")} MB`;

async function freeBytesAt(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}

/** Refuses an upgrade that could not end, while version 0.1.0 can still open the database. */
export function preflight(readFreeBytes: (folder: string) => Promise<number> = freeBytesAt): UpgradeStep {
  return {
    name: "log: preflight",
    title: "Checking the master key and the room on the disk",
    migration: "0003_form_submissions",
    mode: "blocking",

    async plan({ tx, settings, log, keyring }) {
      const [found] = await tx.execute<{ bytes: number; wal_bytes: number }>(sql`
        select (pg_total_relation_size('events') + pg_total_relation_size('payloads'))::float8 as bytes,
          pg_size_bytes(current_setting('max_wal_size'))::float8 as wal_bytes
        where exists (select from events)`);
      if (!found) return null;
      await keyring();
      const copyBytes = found.bytes * GROWTH;
      const needed = copyBytes + Math.min(copyBytes, found.wal_bytes);
      if (settings.databaseUrl) {
        // PostgreSQL does not tell its clients how full its disk is.
        log.warn(`The upgrade needs about ${megabytes(needed)} free on the database's disk, which Waybill can't see.`);
        return null;
      }
      const free = await readFreeBytes(settings.dataDir);
      if (free >= needed) return null;
      throw new StartupError(
        `The upgrade needs about ${megabytes(needed)} free in ${settings.dataDir}, which has ${megabytes(free)}. ` +
          "Nothing was changed. Make room and start again.",
      );
    },

    run: async () => ({ done: 0, next: null }),
  };
}
