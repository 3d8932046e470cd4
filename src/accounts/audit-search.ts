import { and, type Column, desc, eq, gte, inArray, lt, or, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import { collated } from "../db/names.ts";
import { apiKeys, audit } from "../db/tables/cell/access.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import { devices, profiles } from "../db/tables/cell/fleet.ts";
import { users, workspaces } from "../db/tables/shared/accounts.ts";
import { firstIdAt } from "../events/ids.ts";
import { text, time, uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { type Actor, requireRole } from "./actor.ts";
import type { AuditDetails, AuditTarget } from "./audit.ts";

export type AuditEntry = {
  id: string;
  action: string;
  actor: Pick<Actor, "kind" | "id" | "label">;
  target: AuditTarget;
  details: AuditDetails;
  created_at: Date;
};

const isWholeOrShortId = (id: string): boolean => v.is(uuid, id) || /^[\da-f]{8}$/i.test(id);

const wholeOrShortId = v.pipe(
  v.string(),
  v.description("An ID, or its last 8 characters."),
  v.check(isWholeOrShortId, "must be an ID, or its last 8 characters"),
);

export const AuditQuery = v.strictObject({
  action: v.optional(
    v.pipe(text(1000), v.description("Actions with commas between them. `device.*` stands for all of a kind.")),
  ),
  actor: v.optional(v.pipe(text(254), v.description("An actor's label, such as an email address, or its ID."))),
  actor_id: v.optional(wholeOrShortId),
  target_id: v.optional(wholeOrShortId),
  from: v.optional(time),
  to: v.optional(time),
  ...paging(uuid),
});

function hasId(column: Column, id: string): SQL {
  return id.length === 8 ? sql`right(${column}::text, 8) = ${id.toLowerCase()}` : eq(column, id);
}

function hasAction(list: string): SQL | undefined {
  const matches = (action: string): SQL =>
    action.endsWith(".*") ? sql`starts_with(${audit.action}, ${action.slice(0, -1)})` : eq(audit.action, action);
  return or(...list.split(",").map((action) => matches(action.trim())));
}

function hasActor(actor: string): SQL | undefined {
  return or(
    sql`lower(${collated(audit.actor_label)}) = lower(${collated(sql`${actor}::text`)})`,
    isWholeOrShortId(actor) ? hasId(audit.actor_id, actor) : undefined,
  );
}

/** Newest first. */
export async function listAudit(
  app: App,
  actor: Actor,
  query: v.InferOutput<typeof AuditQuery>,
): Promise<Page<AuditEntry>> {
  requireRole(actor, "viewer");
  const rows = await app.db
    .select()
    .from(audit)
    .where(
      and(
        eq(audit.workspace_id, actor.workspace_id),
        query.action ? hasAction(query.action) : undefined,
        query.actor ? hasActor(query.actor) : undefined,
        query.actor_id ? hasId(audit.actor_id, query.actor_id) : undefined,
        query.target_id ? hasId(audit.target_id, query.target_id) : undefined,
        query.from && gte(audit.id, firstIdAt(query.from.getTime())),
        query.to && lt(audit.id, firstIdAt(query.to.getTime())),
        query.cursor ? lt(audit.id, query.cursor) : undefined,
      ),
    )
    .orderBy(desc(audit.id))
    .limit(query.limit + 1);
  const entries = rows.map(
    (row): AuditEntry => ({
      id: row.id,
      action: row.action,
      actor: { kind: row.actor_kind, id: row.actor_id, label: row.actor_label },
      target: { type: row.target_type, id: row.target_id },
      details: row.details,
      created_at: row.created_at,
    }),
  );
  return toPage(entries, query.limit, (entry) => entry.id);
}

/** The actions and actors that the log holds, each once and in order, for the filters to offer. */
export async function auditChoices(app: App, actor: Actor): Promise<{ actions: string[]; actors: string[] }> {
  requireRole(actor, "viewer");
  const pairs = await app.db
    .select({ action: audit.action, label: audit.actor_label })
    .from(audit)
    .where(eq(audit.workspace_id, actor.workspace_id))
    .groupBy(audit.action, audit.actor_label)
    .orderBy(collated(audit.actor_label));
  return {
    actions: [...new Set(pairs.map(({ action }) => action))].sort(),
    actors: [...new Set(pairs.map(({ label }) => label))],
  };
}

/** The names of what these entries are about, by ID: the present name, or else the last that the log recorded. */
export async function namesOfTargets(app: App, actor: Actor, entries: AuditEntry[]): Promise<Map<string, string>> {
  requireRole(actor, "viewer");
  const { db } = app;
  const { workspace_id } = actor;
  const idsOf = (type: string): string[] => entries.flatMap(({ target }) => (target.type === type && target.id) || []);
  const named = (type: string, table: typeof devices | typeof profiles | typeof destinations | typeof apiKeys) =>
    db
      .select({ id: table.id, name: table.name })
      .from(table)
      .where(and(eq(table.workspace_id, workspace_id), inArray(table.id, idsOf(type))));
  const present = await Promise.all([
    named("device", devices),
    named("profile", profiles),
    named("destination", destinations),
    named("api_key", apiKeys),
    db
      .select({ id: users.id, name: users.email })
      .from(users)
      .where(inArray(users.id, idsOf("user"))),
    db.select({ id: workspaces.id, name: workspaces.name }).from(workspaces).where(eq(workspaces.id, workspace_id)),
  ]);
  const names = new Map(present.flat().map(({ id, name }) => [id, name]));

  const gone = entries.flatMap(({ target: { id } }) => (id && !names.has(id) ? id : []));
  const oldest = entries.at(-1);
  if (!oldest || gone.length === 0) return names;
  // The entry of a deletion names what it deleted, and is later than every other entry about that.
  const last = await db
    .selectDistinctOn([audit.target_id], { id: audit.target_id, details: audit.details })
    .from(audit)
    .where(and(eq(audit.workspace_id, workspace_id), gte(audit.id, oldest.id), inArray(audit.target_id, gone)))
    .orderBy(audit.target_id, desc(audit.id));
  for (const { id, details } of last) {
    const name = details.name ?? details.email;
    if (id && typeof name === "string") names.set(id, name);
  }
  return names;
}
