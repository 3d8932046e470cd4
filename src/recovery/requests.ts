import { createHash } from "node:crypto";
import { and, between, desc, eq } from "drizzle-orm";
import type { Actor } from "../accounts/actor.ts";
import { type Authorized, authorizedTransaction } from "../accounts/authorized-transaction.ts";
import { asSeenBy } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { actions } from "../db/tables/cell/recovery.ts";
import { firstIdAt, newId, timeOfId } from "../events/ids.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { conflict, tooMany } from "../platform/errors.ts";
import { MINUTE_MS } from "../platform/time.ts";
import { underLock } from "../queue/ledger.ts";

const ACTIONS_PER_MINUTE = 20;

/** `content` is what must be the same for a request to count as a repeat. */
type Request = { request_id: string; action: (typeof actions.$inferSelect)["action"]; content: unknown };

/** Those that keep a portal session to its own destinations and their deliveries. */
const PORTAL_ACTIONS: Request["action"][] = ["retry", "replay", "cancel", "sweep", "backfill"];

export type Performing = Authorized & { snapshot: Snapshot; actionId: string };

async function refuseOverRate({ db, workspaceId, stampMs }: Snapshot): Promise<void> {
  // Actions from while the clock was ahead have later IDs, and must not count until then.
  const lastMinute = between(actions.id, firstIdAt(stampMs - MINUTE_MS + 1), firstIdAt(stampMs + 1));
  const [oldest] = await db
    .select({ id: actions.id })
    .from(actions)
    .where(and(eq(actions.workspace_id, workspaceId), lastMinute))
    .orderBy(desc(actions.id))
    .offset(ACTIONS_PER_MINUTE - 1)
    .limit(1);
  if (!oldest) return;
  const message = `A workspace gets ${ACTIONS_PER_MINUTE} recovery actions a minute. One sweep retries any number of failures.`;
  throw tooMany("action_rate", message, (timeOfId(oldest.id) + MINUTE_MS - stampMs) / 1000);
}

/** Acts once for a request ID. The workspace's lock puts concurrent copies in line, so all but the first find its answer. */
export function performOnce<Answer extends Record<string, unknown>>(
  app: App,
  actor: Actor,
  { request_id, action, content }: Request,
  perform: (performing: Performing) => Promise<Answer>,
): Promise<Answer> {
  const { workspace_id } = actor;
  const digest = createHash("sha256")
    .update(JSON.stringify([action, content]))
    .digest();
  const needed = PORTAL_ACTIONS.includes(action) ? "portal_manage" : "admin";
  return authorizedTransaction(app, actor, needed, async (authorized) => {
    const { tx, ledger } = authorized;
    const [earlier] = await tx
      .select()
      .from(actions)
      .where(and(eq(actions.workspace_id, workspace_id), eq(actions.request_id, request_id)));
    if (earlier) {
      if (earlier.digest.equals(digest)) return earlier.answer as Answer;
      throw conflict("This request_id has been used for another request.");
    }
    const snapshot = await asSeenBy(actor, underLock(ledger, workspace_id));
    await refuseOverRate(snapshot);
    const id = newId(ledger.stampMs);
    const answer = await perform({ ...authorized, snapshot, actionId: id });
    await tx.insert(actions).values({ workspace_id, id, request_id, action, actor_label: actor.label, digest, answer });
    return answer;
  });
}
