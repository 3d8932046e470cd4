import { and, eq } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { type Authorized, authorizedTransaction } from "../accounts/authorized-transaction.ts";
import type { App } from "../app.ts";
import { eventTypes } from "../db/tables/cell/catalogue.ts";
import { workspaceState } from "../db/tables/cell/live.ts";
import { conflict, found } from "../platform/errors.ts";
import { parseExactly } from "../platform/json.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso } from "../platform/time.ts";
import { type CatalogueEntry, readCatalogue } from "../queue/catalogue.ts";
import { relistInWorkspace } from "../queue/listed-device-types.ts";
import { type EntryInput, trySchema } from "./input.ts";

/** For a workspace, and again for the platform. */
export const MAX_ENTRIES = 500;

export const EntryQuery = v.strictObject(paging(v.string()));
export type EntryQuery = v.InferOutput<typeof EntryQuery>;

export type EntryView = Omit<CatalogueEntry, "schema" | "example" | "updated_at"> & {
  schema: unknown;
  example: unknown;
  updated_at: string;
};

export function viewOfEntry(entry: CatalogueEntry): EntryView {
  const [schema, example] = [entry.schema, entry.example].map((json) => json && parseExactly(json));
  return { ...entry, schema, example, updated_at: iso(entry.updated_at) };
}

export function pageOfEntries(entries: CatalogueEntry[], { cursor = "", limit }: EntryQuery): Page<EntryView> {
  const following = entries.filter(({ name }) => name > cursor).slice(0, limit + 1);
  return toPage(following.map(viewOfEntry), limit, ({ name }) => name);
}

export function entryNamed(entries: CatalogueEntry[], name: string): CatalogueEntry {
  return found(
    entries.filter((entry) => entry.name === name),
    "event type",
  );
}

/** What an audit entry says about a change. Null if nothing would change, as when a deployment puts every type again. */
export function changeTo(
  entries: CatalogueEntry[],
  input: EntryInput,
): { verb: string; details: Record<string, unknown> } | null {
  const before = entries.find(({ name }) => name === input.name);
  const details = { name: input.name, enforce: input.enforce, ocsf: input.ocsf };
  if (!before && entries.length >= MAX_ENTRIES) {
    throw conflict(`A catalogue may have at most ${MAX_ENTRIES} event types.`, "too_many_event_types");
  }
  if (!before) return { verb: "created", details };
  const changed = (Object.keys(input) as (keyof EntryInput)[]).filter(
    (key) => !Bun.deepEquals(before[key], input[key]),
  );
  return changed.length > 0 ? { verb: "updated", details: { ...details, changed } } : null;
}

export function catalogueOf(app: App, actor: Actor): Promise<CatalogueEntry[]> {
  requireRole(actor, "portal_view");
  return readCatalogue(app.db, actor.workspace_id);
}

/** Every process reads the workspace's entries again at its next publish. */
async function recordChange(
  { tx, workspace, audit }: Authorized,
  verb: string,
  details: Record<string, unknown>,
): Promise<void> {
  await tx
    .update(workspaceState)
    .set({ catalogue_version: crypto.randomUUID() })
    .where(eq(workspaceState.workspace_id, workspace.workspace_id));
  await relistInWorkspace(tx, workspace, String(details.name));
  audit(`event_type.${verb}`, { type: "event_type", id: null }, details);
}

/** Creates or replaces the workspace's own entry. */
export async function putEntry(app: App, actor: Actor, input: EntryInput): Promise<CatalogueEntry> {
  const { workspace_id } = actor;
  requireRole(actor, "admin");
  await trySchema(workspace_id, input);
  return authorizedTransaction(app, actor, "admin", async (authorized) => {
    const own = (await readCatalogue(authorized.tx, workspace_id)).filter(({ scope }) => scope === "workspace");
    const change = changeTo(own, input);
    if (!change) return entryNamed(own, input.name);
    const row = { ...input, updated_at: new Date(authorized.ledger.nowMs) };
    await authorized.tx
      .insert(eventTypes)
      .values({ ...row, workspace_id })
      .onConflictDoUpdate({ target: [eventTypes.workspace_id, eventTypes.name], set: row });
    await recordChange(authorized, change.verb, change.details);
    return { ...row, scope: "workspace" };
  });
}

export function deleteEntry(app: App, actor: Actor, name: string): Promise<void> {
  return authorizedTransaction(app, actor, "admin", async (authorized) => {
    if (entryNamed(await readCatalogue(authorized.tx, actor.workspace_id), name).scope === "platform") {
      throw conflict("This event type is the platform's, and only a platform key can delete it.");
    }
    await authorized.tx
      .delete(eventTypes)
      .where(and(eq(eventTypes.workspace_id, actor.workspace_id), eq(eventTypes.name, name)));
    await recordChange(authorized, "deleted", { name });
  });
}
