import { hostname } from "node:os";
import { eq, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { heartbeats, installation } from "../db/tables/shared/installation.ts";
import { type Stoppable, startJob } from "../platform/jobs.ts";

const HEARTBEAT_MS = 5000;

/** Says that this process is alive, and for a gateway also that frames are being listened for. */
export function startHeartbeat(app: App): Stoppable {
  const { roles } = app.settings;
  const process_id = crypto.randomUUID();

  async function run(): Promise<boolean> {
    await app.db
      .insert(heartbeats)
      .values({ process_id, host: hostname(), roles })
      .onConflictDoUpdate({ target: heartbeats.process_id, set: { seen_at: sql`waybill_now()` } });
    if (roles.includes("gateway")) {
      await app.db.update(installation).set({
        listening_since: sql`case when listening_until > waybill_now() - interval '30 seconds'
          then least(listening_since, waybill_now()) else waybill_now() end`,
        listening_until: sql`waybill_now()`,
      });
    }
    return false;
  }

  const job = startJob({ name: "heartbeat", everyMs: HEARTBEAT_MS, run }, app.log);
  return {
    async stop(): Promise<void> {
      await job.stop();
      await app.db
        .delete(heartbeats)
        .where(eq(heartbeats.process_id, process_id))
        .catch((err: unknown) => app.log.warn({ err }, "the heartbeat could not be removed"));
    },
  };
}
