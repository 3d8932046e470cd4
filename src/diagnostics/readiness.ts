import { eq, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { DISK_FULL, wasRecentlyFull } from "../db/full-disk.ts";
import { heartbeats } from "../db/tables/shared/installation.ts";
import { transaction } from "../db/transaction.ts";
import { errorCode } from "../platform/errors.ts";

export type Readiness = "ready" | "database_full" | "database_read_only" | "database_unavailable";

const TIMEOUT_MS = 2000;
const READ_ONLY = "25006";

/** Commits a row that nobody sees, and asks the disk for new space, which one small row seldom needs. */
function trialCommit(app: App): Promise<void> {
  const process_id = crypto.randomUUID();
  return transaction(app.hotDb, async (tx) => {
    await tx.insert(heartbeats).values({ process_id, host: "", roles: [] });
    await tx.delete(heartbeats).where(eq(heartbeats.process_id, process_id));
    // With so little memory the series goes to a temporary file of about 140 kB.
    await tx.execute(sql`set local work_mem = '64kB'`);
    await tx.execute(sql`select count(*) from generate_series(1, 10000)`);
  });
}

async function probe(app: App): Promise<Readiness> {
  try {
    await trialCommit(app);
    // A hosted database's quota can refuse real commits while the trial still fits.
    return wasRecentlyFull(app.db) || wasRecentlyFull(app.hotDb) ? "database_full" : "ready";
  } catch (error) {
    const code = errorCode(error);
    if (code === DISK_FULL) return "database_full";
    return code === READ_ONLY ? "database_read_only" : "database_unavailable";
  }
}

/** Says whether this process could commit now. Concurrent callers share one probe, since anyone may ask. */
export function createReadinessCheck(app: App): () => Promise<Readiness> {
  let running: Promise<Readiness> | undefined;
  return () => {
    running ??= Promise.race([probe(app), Bun.sleep(TIMEOUT_MS).then((): Readiness => "database_unavailable")]).finally(
      () => {
        running = undefined;
      },
    );
    return running;
  };
}
