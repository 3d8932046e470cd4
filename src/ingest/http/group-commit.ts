import { sql } from "drizzle-orm";
import { type Actor, type Role, refusalUnderLock } from "../../accounts/actor.ts";
import type { App } from "../../app.ts";
import { perApp } from "../../app.ts";
import { prepared } from "../../db/statement.ts";
import { transaction } from "../../db/transaction.ts";
import { withinPoolShare } from "../../history/pool-share.ts";
import { Problem } from "../../platform/errors.ts";
import { grouped } from "../../platform/grouping.ts";
import { type Ledger, lockedWorkspace, withLedger } from "../../queue/ledger.ts";
import { withCheckedPayloads } from "./enforcement.ts";
import type { Publication } from "./input.ts";
import { type Answer, publishAll, weightOf } from "./publish.ts";

type Call = { actor: Actor; publication: Publication };
type KeyRole = { id: string; role: Role };

const selectRoles = prepared<{ workspaceId: string; ids: (string | null)[] }, KeyRole>(sql`
  select id, role from api_keys
  where workspace_id = ${sql.placeholder("workspaceId")} and id = any(${sql.placeholder("ids")}::uuid[])`);

/** `keys` were read under the lock. A call whose key may no longer publish is refused, and the others go on. */
async function decide(ledger: Ledger, workspaceId: string, calls: Call[], keys: KeyRole[]): Promise<Answer[]> {
  const roles = new Map<string | null, Role>(keys.map(({ id, role }) => [id, role]));
  const workspace = lockedWorkspace(ledger, workspaceId);
  const requests = calls.map(
    ({ actor, publication }) =>
      refusalUnderLock(actor, roles.get(actor.id), "publisher") ?? { workspace, publication, key_id: actor.id },
  );
  return publishAll(ledger, requests);
}

function commit(app: App, workspaceId: string, calls: Call[]): Promise<Answer[]> {
  const ids = [...new Set(calls.map(({ actor }) => actor.id))];
  const lock = { workspaceIds: [workspaceId], alongside: selectRoles({ workspaceId, ids }) };
  return transaction(
    app.db,
    (tx) => withLedger(app, tx, lock, (ledger, keys) => decide(ledger, workspaceId, calls, keys as KeyRole[])),
    { byIndex: true },
  );
}

const groupCommit = perApp((app) =>
  grouped<Call, Answer>(
    (calls, workspaceId) => withinPoolShare(app, workspaceId, "locking", () => commit(app, workspaceId, calls)),
    ({ publication }) => weightOf(publication),
  ),
);

/**
 * Publishes for an API key, and resolves with the events' IDs once they are committed. A workspace's concurrent
 * requests share a commit, whatever their keys, and so take one connection.
 */
export async function publish(app: App, actor: Actor, publication: Publication): Promise<string[]> {
  const answer = await withCheckedPayloads(app, actor.workspace_id, publication, () =>
    groupCommit(app)(actor.workspace_id, { actor, publication }),
  );
  if (answer instanceof Problem) throw answer;
  return answer;
}
