import { and, eq, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { devices } from "../db/tables/cell/fleet.ts";

/** What the expected intervals of a workspace's enabled devices, or of one of them, add up to. */
export async function expectedReadingsPerSecond(
  app: App,
  workspaceId: string,
  deviceId: string | null = null,
): Promise<number> {
  const scope = deviceId ? eq(devices.id, deviceId) : undefined;
  const [row] = await app.db
    .select({ rate: sql<number | null>`sum(1 / ${devices.expected_interval_seconds}::float8)` })
    .from(devices)
    .where(and(eq(devices.workspace_id, workspaceId), devices.enabled, scope));
  return row?.rate ?? 0;
}

export function roundedRate(rate: number): number {
  return Number(rate.toPrecision(4));
}
