import { sql } from "drizzle-orm";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import { asSeenBy, inSnapshotFor } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { type DeliveryFilter, selectionOf } from "../history/search/filter.ts";
import { conditionOf, countUpTo, findIds, type Selection } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { iso } from "../platform/time.ts";
import { underLock } from "../queue/ledger.ts";

/** `more`: the request reached its limit, and another takes the rest. */
export type Dismissal = { dismissed: number; more: boolean };

export const MOST_DISMISSED = 100_000;
/** What one transaction changes, so that the workspace's lock is held briefly. */
const CHUNK = 2000;

function unrecoverable(snapshot: Snapshot, filter: DeliveryFilter): Selection {
  const isOther = (filter.failure ?? "unrecoverable") !== "unrecoverable";
  const selection = selectionOf(snapshot, { ...filter, failure: "unrecoverable" });
  return isOther ? { ...selection, before: selection.from } : selection;
}

/** How many a dismissal under this filter would take. */
export function countDismissible(app: App, actor: Actor, filter: DeliveryFilter): Promise<number> {
  requireRole(actor, "portal_manage");
  return inSnapshotFor(app, actor, (snapshot) => countUpTo(snapshot, unrecoverable(snapshot, filter), MOST_DISMISSED));
}

/** The search ran without the lock, so each is judged again under it. */
function dismissChunk(app: App, actor: Actor, filter: DeliveryFilter, ids: string[]): Promise<number> {
  const { workspace_id } = actor;
  return authorizedTransaction(app, actor, "portal_manage", async ({ tx, ledger, audit }) => {
    const condition = conditionOf(
      workspace_id,
      unrecoverable(await asSeenBy(actor, underLock(ledger, workspace_id)), filter),
    );
    const { length } = await tx.execute(sql`
      update deliveries d set dismissed_at = ${iso(ledger.nowMs)}
      where d.workspace_id = ${workspace_id} and d.id = any(${sql.param(ids)}::uuid[]) and (${condition}) is true
      returning 1`);
    const target = filter.destination_id
      ? { type: "destination", id: filter.destination_id }
      : { type: "workspace", id: workspace_id };
    if (length > 0) audit("recovery.dismiss", target, { filter, dismissed: length });
    return length;
  });
}

/** Marks the filter's unrecoverable failures as seen. They stay `failed`, and no longer need attention. */
export async function dismiss(app: App, actor: Actor, filter: DeliveryFilter): Promise<Dismissal> {
  requireRole(actor, "portal_manage");
  let dismissed = 0;
  let from: string | undefined;
  while (dismissed < MOST_DISMISSED) {
    const ids = await inSnapshotFor(app, actor, (snapshot) => {
      const all = unrecoverable(snapshot, filter);
      return findIds(snapshot, { ...all, from: from ?? all.from }, { newestFirst: false, limit: CHUNK });
    });
    if (ids.length > 0) dismissed += await dismissChunk(app, actor, filter, ids);
    if (ids.length < CHUNK) return { dismissed, more: false };
    from = ids.at(-1);
  }
  return { dismissed, more: true };
}
