import { sql } from "drizzle-orm";
import { prepared } from "../db/statement.ts";
import { emitSystemEvent } from "../queue/enqueue.ts";
import { type Ledger, lockedWorkspace } from "../queue/ledger.ts";
import type { Actor } from "./actor.ts";

export type AuditTarget = { type: string; id: string | null };

/** Viewers and collectors read these: no secret, and of a URL only its origin. */
export type AuditDetails = Record<string, unknown>;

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
