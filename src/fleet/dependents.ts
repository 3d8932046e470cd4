import { and, eq, isNull } from "drizzle-orm";
import type { Queries } from "../db/connection.ts";
import { nameOrder } from "../db/names.ts";
import { destinations } from "../db/tables/cell/destinations.ts";

export type Dependent = { id: string; name: string };

/** The destinations that are limited to this device, and so receive nothing more once it is deleted. */
export function dependentDestinations(db: Queries, workspaceId: string, deviceId: string): Promise<Dependent[]> {
  const { id, name, workspace_id, device_id, removed_at } = destinations;
  return db
    .select({ id, name })
    .from(destinations)
    .where(and(eq(workspace_id, workspaceId), eq(device_id, deviceId), isNull(removed_at)))
    .orderBy(nameOrder(destinations));
}
