import type { App } from "../app.ts";
import { inWorkspace } from "../queue/ledger.ts";
import { type Manager, managerActor } from "./actor.ts";
import { alertWorkspaceId } from "./alert-copies.ts";
import { type AuditDetails, type AuditTarget, recordAudit } from "./audit.ts";

/** Records a committed change that belongs to no workspace: in the server's log, and in the operator's alert workspace. */
export async function recordForPlatform(
  app: App,
  manager: Manager,
  action: string,
  target: AuditTarget,
  details: AuditDetails,
): Promise<void> {
  const fields = { action, target_id: target.id, actor_id: manager.id };
  app.log.info({ ...details, ...fields }, action.replace(/[._]/g, " "));
  try {
    const workspaceId = await alertWorkspaceId(app.db);
    if (!workspaceId) return;
    const actor = managerActor(manager, workspaceId);
    await inWorkspace(app, workspaceId, (ledger) => recordAudit(ledger, actor, action, target, details));
  } catch (err) {
    // The caller must still get its answer, which may hold a key that is shown only once.
    app.log.warn({ err, ...fields }, "a platform change's audit entry was not written");
  }
}
