import { gt } from "drizzle-orm";
import { heartbeats } from "../db/tables/shared/installation.ts";
import type { Snapshot } from "../history/snapshot.ts";
import type { ProcessRole } from "../platform/settings.ts";

/** Four missed heartbeats. */
const ALIVE_MS = 20_000;

/** How many live processes have a role. Tenants learn nothing else about them. */
export async function countRunning({ db, nowMs }: Snapshot, role: ProcessRole): Promise<number> {
  const alive = await db
    .select({ roles: heartbeats.roles })
    .from(heartbeats)
    .where(gt(heartbeats.seen_at, new Date(nowMs - ALIVE_MS)));
  return alive.filter((process) => process.roles.includes(role)).length;
}
