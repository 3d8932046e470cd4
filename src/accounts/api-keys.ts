import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import { perApp } from "../app.ts";
import { afterName, type NameQuery, nameKey, nameOrder } from "../db/names.ts";
import { prepared } from "../db/statement.ts";
import { apiKeys, KEY_ROLES } from "../db/tables/accounts.ts";
import { found } from "../platform/errors.ts";
import { grouped } from "../platform/grouping.ts";
import { name } from "../platform/input.ts";
import { type Page, toPage } from "../platform/paging.ts";
import { type Actor, requireRole } from "./actor.ts";
import { type Acting, act } from "./authorized-transaction.ts";
import { hashToken, newToken } from "./tokens.ts";

export const NewApiKey = v.strictObject({ name, role: v.picklist(KEY_ROLES) });
export type NewApiKey = v.InferOutput<typeof NewApiKey>;
export const ApiKeyChanges = v.partial(NewApiKey);

export type ApiKey = Omit<typeof apiKeys.$inferSelect, "workspace_id" | "key_hash" | "creator_id" | "creator_label"> & {
  created_by: string | null;
};

const shown = {
  id: apiKeys.id,
  name: apiKeys.name,
  role: apiKeys.role,
  hint: apiKeys.hint,
  created_by: apiKeys.creator_label,
  created_at: apiKeys.created_at,
};

function own(actor: Actor, id: string): SQL | undefined {
  return and(eq(apiKeys.workspace_id, actor.workspace_id), eq(apiKeys.id, id));
}

export async function issueApiKey(
  { tx, workspace, audit }: Acting,
  creator: Pick<Actor, "id" | "label">,
  input: NewApiKey,
): Promise<ApiKey & { key: string }> {
  const key = `wbk_${newToken()}`;
  const row = {
    ...input,
    workspace_id: workspace.workspace_id,
    key_hash: hashToken(key),
    hint: key.slice(-4),
    creator_id: creator.id,
    creator_label: creator.label,
  };
  const created = found(await tx.insert(apiKeys).values(row).returning(shown), "API key");
  audit("api_key.created", { type: "api_key", id: created.id }, input);
  return { ...created, key };
}

export function createApiKey(app: App, actor: Actor, input: NewApiKey): Promise<ApiKey & { key: string }> {
  return act(app, actor, "admin", (acting) => issueApiKey(acting, actor, input));
}

/** In order of name. */
export async function listApiKeys(app: App, actor: Actor, { cursor, limit }: NameQuery): Promise<Page<ApiKey>> {
  requireRole(actor, "admin");
  const rows = await app.db
    .select(shown)
    .from(apiKeys)
    .where(and(eq(apiKeys.workspace_id, actor.workspace_id), afterName(apiKeys, cursor)))
    .orderBy(nameOrder(apiKeys))
    .limit(limit + 1);
  return toPage(rows, limit, nameKey);
}

/** The keys that were shown to a member, who may still hold them after leaving. */
export async function apiKeysMadeBy(app: App, actor: Actor, userId: string): Promise<ApiKey[]> {
  requireRole(actor, "admin");
  return app.db
    .select(shown)
    .from(apiKeys)
    .where(and(eq(apiKeys.workspace_id, actor.workspace_id), eq(apiKeys.creator_id, userId)))
    .orderBy(nameOrder(apiKeys));
}

export async function getApiKey(app: App, actor: Actor, id: string): Promise<ApiKey> {
  requireRole(actor, "admin");
  return found(await app.db.select(shown).from(apiKeys).where(own(actor, id)), "API key");
}

export function updateApiKey(app: App, actor: Actor, id: string, changes: Partial<NewApiKey>): Promise<ApiKey> {
  return act(app, actor, "admin", async ({ tx, audit }) => {
    if (Object.keys(changes).length === 0)
      return found(await tx.select(shown).from(apiKeys).where(own(actor, id)), "API key");
    const key = found(await tx.update(apiKeys).set(changes).where(own(actor, id)).returning(shown), "API key");
    audit("api_key.updated", { type: "api_key", id }, changes);
    return key;
  });
}

/** Returns those of the keys that the workspace had. */
export async function revokeApiKeys({ tx, workspace, audit }: Acting, ids: string[]): Promise<ApiKey[]> {
  const which = and(eq(apiKeys.workspace_id, workspace.workspace_id), inArray(apiKeys.id, ids));
  const keys = await tx.delete(apiKeys).where(which).returning(shown);
  for (const { id, name, role } of keys) audit("api_key.revoked", { type: "api_key", id }, { name, role });
  return keys;
}

export async function revokeApiKey(app: App, actor: Actor, id: string): Promise<void> {
  await act(app, actor, "admin", async (acting) => found(await revokeApiKeys(acting, [id]), "API key"));
}

const selectKeyActors = prepared<{ hashes: string[] }, Actor & { hash: string }>(sql`
  select hash, key.* from unnest(${sql.placeholder("hashes")}::text[]) as hash cross join lateral (
    select workspace_id, 'api_key' as kind, id, name as label, role from api_keys
    where key_hash = decode(hash, 'hex') limit 1) as key`);

// A look-up begins after every request that shares it arrived, so revocation is immediate. All keys share one line,
// so no number of them takes more than one connection.
const keyLookUp = perApp((app) =>
  grouped<string, Actor | undefined>(async (hashes) => {
    const rows = await selectKeyActors({ hashes: [...new Set(hashes)] })(app.db.$client);
    const actors = new Map(rows.map(({ hash, ...actor }) => [hash, actor]));
    return hashes.map((hash) => actors.get(hash));
  }),
);

export function actorOfApiKey(app: App, key: string): Promise<Actor | undefined> {
  return keyLookUp(app)("all keys", hashToken(key).toString("hex"));
}
