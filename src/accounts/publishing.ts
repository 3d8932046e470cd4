import type { App } from "../db/app.ts";
import { perApp } from "../db/per-app.ts";
import { transaction } from "../db/transaction.ts";
import { publishAll } from "../deliveries/publish.ts";
import type { Publication } from "../deliveries/publish-input.ts";
import { Problem } from "../platform/errors.ts";
import { grouped } from "../platform/grouping.ts";
import { type Acting, actWithin } from "./act.ts";
import type { Actor } from "./actor.ts";

// What one commit carries at most, so that the workspace's lock is held briefly.
const GROUP_EVENTS = 1000;
const GROUP_LENGTH = 4 * 1024 * 1024;

const groupCommit = perApp((app) =>
  grouped<{ actor: Actor; publication: Publication }, string[] | Problem>(
    (calls) => {
      const publications = calls.map((call) => call.publication);
      const work = ({ ledger, workspace }: Acting) => publishAll(ledger, workspace, publications);
      return transaction(app.db, (tx) => actWithin(app, tx, calls[0].actor, "publisher", work), { byIndex: true });
    },
    ({ publication }) => Math.max(publication.events.length / GROUP_EVENTS, publication.length / GROUP_LENGTH),
  ),
);

/** Resolves with the events' IDs once they are committed. One actor's concurrent requests share a commit. */
export async function publish(app: App, actor: Actor, publication: Publication): Promise<string[]> {
  const answer = await groupCommit(app)(`${actor.workspace_id} ${actor.id}`, { actor, publication });
  if (answer instanceof Problem) throw answer;
  return answer;
}
