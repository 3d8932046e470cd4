import { and, eq, isNull, type SQL } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { afterName, type NameQuery, nameKey, nameOrder } from "../db/names.ts";
import { apiKeys, memberships } from "../db/tables/cell/access.ts";
import { lanes, workspaceState } from "../db/tables/cell/live.ts";
import { keyHashes, oneTimeTokens, userWorkspaces, workspaces } from "../db/tables/shared/accounts.ts";
import { type Transaction, transaction } from "../db/transaction.ts";
import { notFound } from "../platform/errors.ts";
import { decimal, integer, name } from "../platform/input.ts";
import { type Page, toPage } from "../platform/paging.ts";
import { outageReserve } from "../queue/ceiling.ts";
import { type Actor, type Operator, operatorActor, requireRole } from "./actor.ts";
import { issueApiKey } from "./api-keys.ts";
import { type Authorized, authorizedTransaction, authorizeWithin } from "./authorized-transaction.ts";
import { addMembership } from "./memberships.ts";

const MAX_DELIVERIES = 1_000_000_000;

const Limits = v.strictObject({
  concurrency: integer(1, 256),
  rate_per_second: decimal(0.001, 100_000),
  max_pending: integer(1, MAX_DELIVERIES),
  outage_reserve: v.pipe(
    v.nullable(integer(0, MAX_DELIVERIES)),
    v.description("0 turns it off. Null, the default, is 50 times `max_pending`."),
  ),
});

export const NewWorkspace = v.strictObject({
  name,
  limits: v.optional(v.partial(Limits)),
  import_credentials: v.optional(v.boolean()),
});
export type NewWorkspace = v.InferOutput<typeof NewWorkspace>;

/** What the operator sets. */
export const WorkspaceChanges = v.partial(NewWorkspace);

/** What a workspace's own admins set. */
export const WorkspaceSettings = v.partial(
  v.strictObject({ name, reading_retention_seconds: integer(1, 3650 * 86_400) }),
);
export type WorkspaceSettings = v.InferOutput<typeof WorkspaceSettings>;

export type WorkspaceView = typeof workspaces.$inferSelect & {
  limits: { concurrency: number; rate_per_second: number; max_pending: number; outage_reserve: number };
  /** Deliveries pending or delivering, and how many of them count against the outage reserve. */
  backlog: number;
  reserved: number;
};

async function selectWorkspaces(db: Queries, where: SQL | undefined, limit: number): Promise<WorkspaceView[]> {
  const rows = await db
    .select({ workspace: workspaces, state: workspaceState })
    .from(workspaces)
    .innerJoin(workspaceState, eq(workspaceState.workspace_id, workspaces.id))
    .where(and(isNull(workspaceState.deleted_at), where))
    .orderBy(nameOrder(workspaces))
    .limit(limit);
  return rows.map(({ workspace, state }) => {
    const { concurrency, rate_per_second, max_pending, backlog, reserved } = state;
    const limits = { concurrency, rate_per_second, max_pending, outage_reserve: outageReserve(state) };
    return { ...workspace, limits, backlog, reserved };
  });
}

async function readWorkspace(db: Queries, id: string): Promise<WorkspaceView> {
  const [workspace] = await selectWorkspaces(db, eq(workspaces.id, id), 1);
  if (!workspace) throw notFound("workspace");
  return workspace;
}

export async function getWorkspace(app: App, actor: Actor): Promise<WorkspaceView> {
  requireRole(actor, "viewer");
  return readWorkspace(app.db, actor.workspace_id);
}

/** Every workspace of the installation, in order of name: for the operator alone. */
export async function listWorkspaces(app: App, { cursor, limit }: NameQuery): Promise<Page<WorkspaceView>> {
  const rows = await selectWorkspaces(app.db, afterName(workspaces, cursor), limit + 1);
  return toPage(rows, limit, nameKey);
}

/** An operator who is a user becomes the new workspace's owner. `furnish` runs in the same transaction. */
export async function foundWorkspace<Result>(
  app: App,
  tx: Transaction,
  operator: Operator,
  { limits, ...settings }: NewWorkspace,
  furnish: (authorized: Authorized) => Promise<Result> | Result,
): Promise<Result> {
  const id = crypto.randomUUID();
  await tx.insert(workspaces).values({ id, ...settings });
  await tx.insert(workspaceState).values({ workspace_id: id, ...limits });
  if (operator.id) await addMembership(tx, { workspace_id: id, user_id: operator.id }, "owner");
  return authorizeWithin(app, tx, operatorActor(operator, id), "owner", (authorized) => {
    authorized.audit("workspace.created", { type: "workspace", id }, { ...settings, limits });
    return furnish(authorized);
  });
}

export function createWorkspace(
  app: App,
  operator: Operator,
  input: NewWorkspace,
): Promise<WorkspaceView & { api_key: string }> {
  return transaction(app.db, (tx) =>
    foundWorkspace(app, tx, operator, input, async (authorized) => {
      const { key } = await issueApiKey(authorized, operator, { name: "First key", role: "admin" });
      return { ...(await readWorkspace(tx, authorized.workspace.workspace_id)), api_key: key };
    }),
  );
}

function change(app: App, actor: Actor, changes: Partial<NewWorkspace> & WorkspaceSettings): Promise<WorkspaceView> {
  const { limits = {}, ...settings } = changes;
  const id = actor.workspace_id;
  const isSet = (fields: object): boolean => Object.keys(fields).length > 0;
  return authorizedTransaction(app, actor, "admin", async ({ tx, ledger, workspace, audit }) => {
    if (isSet(settings)) await tx.update(workspaces).set(settings).where(eq(workspaces.id, id));
    if (isSet(limits)) {
      await tx.update(workspaceState).set(limits).where(eq(workspaceState.workspace_id, id));
      // A wait that the old rate imposed must not outlast it.
      Object.assign(workspace, limits, { token_ms: Math.min(workspace.token_ms, ledger.nowMs) });
    }
    if (isSet(settings) || isSet(limits)) audit("workspace.updated", { type: "workspace", id }, changes);
    return readWorkspace(tx, id);
  });
}

export function updateWorkspace(
  app: App,
  operator: Operator,
  id: string,
  changes: Partial<NewWorkspace>,
): Promise<WorkspaceView> {
  return change(app, operatorActor(operator, id), changes);
}

export function updateWorkspaceSettings(app: App, actor: Actor, settings: WorkspaceSettings): Promise<WorkspaceView> {
  return change(app, actor, settings);
}

/** Traffic and access end with this commit. Retention then removes the data, in chunks. */
export async function deleteWorkspace(app: App, actor: Actor): Promise<void> {
  const id = actor.workspace_id;
  await authorizedTransaction(app, actor, "owner", async ({ tx, ledger }) => {
    await tx
      .update(workspaceState)
      .set({ deleted_at: new Date(ledger.nowMs) })
      .where(eq(workspaceState.workspace_id, id));
    await tx.update(lanes).set({ ready_ms: null }).where(eq(lanes.workspace_id, id));
    for (const table of [apiKeys, keyHashes, memberships, userWorkspaces, oneTimeTokens])
      await tx.delete(table).where(eq(table.workspace_id, id));
    ledger.workspaces.delete(id);
  });
  // Its audit log goes with it, so this line is the record that stays.
  app.log.info({ workspace_id: id, actor_kind: actor.kind, actor_id: actor.id }, "workspace deleted");
}
