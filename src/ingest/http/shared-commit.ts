import { type PlatformKey, unauthenticated } from "../../accounts/actor.ts";
import { isNamedBy, unreachableWorkspace } from "../../accounts/external-ids.ts";
import { selectGrants } from "../../accounts/platform-keys.ts";
import { type App, perApp } from "../../app.ts";
import { errorCode, type Problem } from "../../platform/errors.ts";
import type { Ledger } from "../../queue/ledger.ts";
import { createBatcher, inGroup, type WorkspaceGroup } from "../../queue/transaction-batcher.ts";
import type { Publication } from "./input.ts";
import { type Answer, publishAll, weightOf } from "./publish.ts";

/** One workspace's part of a platform key's request. `references` are the IDs and external IDs that led to it. */
export type Share = { key_id: string; workspace_id: string; references: string[]; publication: Publication };

type Call = Share & { resolve(answer: Answer): void; reject(error: unknown): void };

/** The answer, with nothing stored, when a reference no longer names the workspace that it was taken for. */
export const MOVED: Problem = unreachableWorkspace();

const COMMITS_AT_ONCE = 2;
const GROUP_WORKSPACES = 500;
/** A second commit starts beside the first only for so many, since each commit has a fixed cost. */
const WORKSPACES_WORTH_A_COMMIT = 50;

/** A lock's timeout and a deadlock. With these the server itself says that it rolled the transaction back. */
const NOT_COMMITTED = ["55P03", "40P01"];

async function decide(ledger: Ledger, calls: Call[], grants: PlatformKey[]): Promise<Answer[]> {
  return publishAll(
    ledger,
    calls.map(({ key_id, workspace_id, references, publication }) => {
      if (!grants.some(({ id }) => id === key_id)) return unauthenticated("This platform key has been revoked.");
      const workspace = ledger.workspaces.get(workspace_id);
      if (!workspace || !references.every((reference) => isNamedBy(workspace, reference))) return MOVED;
      return { workspace, publication, key_id };
    }),
  );
}

/** The first of `items` that fill one commit, and at least one. */
function fill<Item>(items: Item[], weigh: (item: Item) => number): Item[] {
  let weight = 0;
  const end = items.findIndex((item, index) => {
    weight += weigh(item);
    return index > 0 && weight > 1;
  });
  return end < 0 ? items.slice() : items.slice(0, end);
}

function createSharedCommit(app: App): (share: Share) => Promise<Answer> {
  /** By workspace ID, in order of arrival. A call leaves its line when it is answered. */
  const lines = new Map<string, Call[]>();
  const nextCalls = (id: string): Call[] => fill(lines.get(id) ?? [], (call) => weightOf(call.publication));
  const weightOfNext = (id: string): number => nextCalls(id).reduce((sum, call) => sum + weightOf(call.publication), 0);

  function pick(ids: string[], besideAnother: boolean): string[] {
    const chosen = fill(ids.slice(0, GROUP_WORKSPACES), weightOfNext);
    const isSmall = chosen.length === ids.length && ids.length < WORKSPACES_WORTH_A_COMMIT;
    return besideAnother && isSmall ? [] : chosen;
  }

  async function serve(group: WorkspaceGroup): Promise<boolean> {
    const taken = group.workspaceIds.map(nextCalls);
    const calls = taken.flat();
    const alongside = selectGrants({ ids: [...new Set(calls.map((call) => call.key_id))] });
    let committed = false;
    let isAnswered = true;
    try {
      const work = (ledger: Ledger, grants: unknown[]): Promise<Answer[]> =>
        decide(ledger, calls, grants as PlatformKey[]);
      const answers = await inGroup(app, group, { alongside }, work, app.db);
      for (const [index, call] of calls.entries()) call.resolve(answers[index] as Answer);
      committed = true;
    } catch (error) {
      // After any other error the commit may have gone through, and another try could store the events twice.
      isAnswered = group.isolated || !NOT_COMMITTED.includes(errorCode(error) ?? "");
      if (isAnswered) for (const call of calls) call.reject(error);
    }
    for (const [index, id] of group.workspaceIds.entries()) {
      const line = lines.get(id) ?? [];
      if (isAnswered) line.splice(0, taken[index]?.length);
      if (line.length > 0) batcher.mark(id);
      else lines.delete(id);
    }
    return committed;
  }

  const batcher = createBatcher(app, { sharedAtOnce: COMMITS_AT_ONCE, pick, serve });
  return (share) =>
    new Promise((resolve, reject) => {
      const line = lines.get(share.workspace_id) ?? [];
      lines.set(share.workspace_id, line);
      line.push({ ...share, resolve, reject });
      batcher.mark(share.workspace_id);
    });
}

/** Commits a share together with whatever else platform keys are publishing, to any workspace. */
export const sharedCommit: (app: App) => (share: Share) => Promise<Answer> = perApp(createSharedCommit);
