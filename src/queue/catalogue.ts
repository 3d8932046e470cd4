import { eq } from "drizzle-orm";
import type { Database } from "../db/connection.ts";
import { eventTypes, platformEventTypes } from "../db/tables/cell/catalogue.ts";

export type CatalogueEntry = typeof platformEventTypes.$inferSelect & { scope: "workspace" | "platform" };

/**
 * A workspace's event types in order of name: its own, and those of the platform that it has not replaced.
 * With no workspace, the platform's alone. `db` may be a transaction.
 */
export async function readCatalogue(
  db: Pick<Database, "select">,
  workspaceId: string | null,
): Promise<CatalogueEntry[]> {
  const [common, own] = await Promise.all([
    db.select().from(platformEventTypes),
    workspaceId ? db.select().from(eventTypes).where(eq(eventTypes.workspace_id, workspaceId)) : [],
  ]);
  const byName = new Map<string, CatalogueEntry>();
  for (const entry of common) byName.set(entry.name, { ...entry, scope: "platform" });
  for (const { workspace_id: _, ...entry } of own) byName.set(entry.name, { ...entry, scope: "workspace" });
  return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}
