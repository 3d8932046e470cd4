import { and, desc, eq, gte, lt, sql } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import { prepared } from "../db/statement.ts";
import { audit } from "../db/tables/accounts.ts";
import { firstIdAt } from "../events/ids.ts";
import { text, time, uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { emitSystemEvent } from "../queue/enqueue.ts";
import { type Ledger, lockedWorkspace } from "../queue/ledger.ts";
import { type Actor, requireRole } from "./actor.ts";

export type AuditTarget = { type: string; id: string | null };

/** Viewers and collectors read these: no secret, and of a URL only its origin. */
export type AuditDetails = Record<string, unknown>;

export type AuditEntry = {
  id: string;
  action: string;
  actor: Pick<Actor, "kind" | "id" | "label">;
  target: AuditTarget;
  details: AuditDetails;
  created_at: Date;
};

const value = sql.placeholder;
const insertEntry = prepared(sql`
  insert into audit (workspace_id, id, action, actor_kind, actor_id, actor_label, target_type, target_id, details, created_at)
  values (${value("workspace_id")}, ${value("entry_id")}, ${value("action")}, ${value("kind")}, ${value("id")},
    ${value("label")}, ${value("target_type")}, ${value("target_id")}, ${value("details")},
    to_timestamp(${value("now_ms")}::float8 / 1000))`);

/** The row and its `waybill.audit.*` event share an ID, and commit with the action that they record. */
export function recordAudit(
  ledger: Ledger,
  { workspace_id, kind, id, label }: Omit<Actor, "role">,
  action: string,
  target: AuditTarget,
  details: AuditDetails,
): string {
  const actor = { kind, id, label };
  const entry_id = emitSystemEvent(ledger, lockedWorkspace(ledger, workspace_id), {
    type: `waybill.audit.${action}`,
    payload: { action, actor, target: { type: target.type, id: target.id }, details },
  });
  ledger.tx.defer(
    insertEntry({
      ...actor,
      workspace_id,
      entry_id,
      action,
      target_type: target.type,
      target_id: target.id,
      details: JSON.stringify(details),
      now_ms: ledger.stampMs,
    }),
  );
  return entry_id;
}

export const AuditQuery = v.strictObject({
  action: v.optional(text(200)),
  actor_id: v.optional(uuid),
  target_id: v.optional(uuid),
  from: v.optional(time),
  to: v.optional(time),
  ...paging(uuid),
});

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
        query.action ? eq(audit.action, query.action) : undefined,
        query.actor_id ? eq(audit.actor_id, query.actor_id) : undefined,
        query.target_id ? eq(audit.target_id, query.target_id) : undefined,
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
