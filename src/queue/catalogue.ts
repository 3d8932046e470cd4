import { eq, sql } from "drizzle-orm";
import { type App, perApp } from "../app.ts";
import type { Database } from "../db/connection.ts";
import { eventTypes, type OcsfClass, platformEventTypes } from "../db/tables/cell/catalogue.ts";
import type { Ledger, Workspace } from "./ledger.ts";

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

/** What an entry does to the events that are published with its type. `enforced` is a schema. */
type Rule = { enforced: string | null; ocsf: OcsfClass | null };
export type Rules = (type: string) => Rule | undefined;

type Known = { version: string | null; byName: Map<string, Rule> };

/** By workspace ID. The platform's entries are under null, once for all workspaces. */
const knownRules = perApp(() => new Map<string | null, Known>());

function rulesOf(own: Known | undefined, common: Known | undefined): Rules | null {
  return own || common ? (type) => own?.byName.get(type) ?? common?.byName.get(type) : null;
}

/** The rules as this process last read them, which may be out of date. Null where there were none. */
export function lastKnownRules(app: App, workspaceId: string): Rules | null {
  return rulesOf(knownRules(app).get(workspaceId), knownRules(app).get(null));
}

async function atVersion(
  { app, tx }: Ledger,
  workspaceId: string | null,
  version: string | null,
): Promise<Known | undefined> {
  const cached = knownRules(app).get(workspaceId);
  if ((cached?.version ?? null) === version) return cached;
  const table = workspaceId ? eventTypes : platformEventTypes;
  const rows = await tx
    .select({ name: table.name, ocsf: table.ocsf, enforced: sql<string | null>`case when enforce then schema end` })
    .from(table)
    .where(workspaceId ? eq(eventTypes.workspace_id, workspaceId) : undefined);
  const known = { version, byName: new Map(rows.map(({ name, ...rule }) => [name, rule])) };
  knownRules(app).set(workspaceId, known);
  return known;
}

/** The rules in force. They cost a query only after a change, since the lock has read both versions. */
export async function currentRules(ledger: Ledger, workspace: Workspace): Promise<Rules | null> {
  const own = await atVersion(ledger, workspace.workspace_id, workspace.catalogue_version);
  return rulesOf(own, await atVersion(ledger, null, ledger.platformCatalogueVersion));
}
