import { sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { firstIdAt } from "../../events/ids.ts";
import { EVERY_DELIVERY } from "../../history/search/selection.ts";
import { deleteRange, type Group, keyAt } from "./key-ranges.ts";
import { OLDEST_NEEDED } from "./needed.ts";
import { lookUp, type Mark, type Pass, resume, roundRobin } from "./pass.ts";

type Due = { workspace_id: string; needed: string | null };

/**
 * Makes the passes that delete a group's rows whose keys are from before `horizonMs`.
 * With `finishedOnly`, a workspace's pass stops short of what its waiting work needs. That includes the row of a
 * cancelled delivery ahead of a cursor, without which the log would imply it again.
 */
export function expiring(
  app: App,
  group: Group,
  retentionMs: number,
  horizonMs: () => Promise<number>,
  { finishedOnly = false } = {},
): () => Pass {
  let mark: Mark<string> | undefined;
  return async function* (): Pass {
    const beforeMs = await horizonMs();
    const start = resume(mark, EVERY_DELIVERY.from, beforeMs, retentionMs);
    const range = { from: start.upTo, before: firstIdAt(beforeMs) };
    const due = await lookUp<Due>(
      app,
      sql`select w.workspace_id, ${finishedOnly ? OLDEST_NEEDED : sql`null`} as needed from workspace_state w
        where w.deleted_at is null and ${keyAt(group, sql`w.workspace_id`, range, 0)} is not null`,
    );
    const endOf = ({ needed }: Due): string => (needed && needed < range.before ? needed : range.before);
    yield* roundRobin(due.map((each) => deleteRange(app, group, each.workspace_id, { ...range, before: endOf(each) })));
    mark = { ...start, upTo: due.map(endOf).sort()[0] ?? range.before };
  };
}
