import { sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { eventIdOf, firstIdAt } from "../../events/ids.ts";
import { EVERY_DELIVERY } from "../../history/search/selection.ts";
import { deleteRange, type Group, keyAt } from "./key-ranges.ts";
import { inTurns, lookUp, type Mark, type Pass, resume } from "./pass.ts";

type Due = { workspace_id: string; unfinished: string | null };

/**
 * Makes the passes that delete a group's rows once their keys are older than the retention.
 * With `finishedOnly`, a workspace's pass stops short of its oldest queued delivery.
 */
export function expiring(app: App, group: Group, retentionMs: number, { finishedOnly = false } = {}): () => Pass {
  let mark: Mark<string> | undefined;
  return async function* (): Pass {
    const nowMs = await trustedNowMs(app.db);
    const start = resume(mark, EVERY_DELIVERY.from, nowMs, retentionMs);
    const range = { from: start.upTo, before: firstIdAt(nowMs - retentionMs + 1) };
    const workspace = sql`w.workspace_id`;
    const unfinished = keyAt({ queue: "delivery_id" }, workspace, { ...range, from: EVERY_DELIVERY.from }, 0);
    const due = await lookUp<Due>(
      app,
      sql`select w.workspace_id, ${finishedOnly ? unfinished : sql`null`} as unfinished from workspace_state w
        where w.deleted_at is null and ${keyAt(group, workspace, range, 0)} is not null`,
    );
    const endOf = ({ unfinished }: Due): string => (unfinished ? eventIdOf(unfinished) : range.before);
    yield* inTurns(due.map((each) => deleteRange(app, group, each.workspace_id, { ...range, before: endOf(each) })));
    mark = { ...start, upTo: due.map(endOf).sort()[0] ?? range.before };
  };
}
