import { sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { firstLiveId } from "../../history/envelopes.ts";
import { EVERY_DELIVERY } from "../../history/search/selection.ts";
import { CHUNK, endWaiting } from "../../queue/finish.ts";
import { inWorkspace, underLock } from "../../queue/ledger.ts";
import { keyAt } from "./key-ranges.ts";
import { inTurns, lookUp, type Pass, whileMore } from "./pass.ts";

function failExpired(app: App, workspaceId: string, before: string): Pass {
  let after = EVERY_DELIVERY.from;
  return whileMore(() =>
    inWorkspace(app, workspaceId, async (ledger, workspace) => {
      const rows = await underLock(ledger, workspaceId).db.execute<{ id: string }>(sql`
        select delivery_id as id from queue
        where workspace_id = ${workspaceId} and delivery_id > ${after} and delivery_id < ${before}
        order by delivery_id limit ${CHUNK}`);
      const ids = rows.map((row) => row.id);
      await endWaiting(ledger, workspace, ids, "payload_expired");
      after = ids.at(-1) ?? after;
      return ids.length === CHUNK;
    }),
  );
}

/** A claim fails what has expired too, but none reaches a lane that is paused or tripped, or has no worker. */
export async function* failExpiredQueue(app: App): Pass {
  const range = { ...EVERY_DELIVERY, before: firstLiveId(app.settings, await trustedNowMs(app.db)) };
  const due = await lookUp<{ workspace_id: string }>(
    app,
    sql`select w.workspace_id from workspace_state w where w.deleted_at is null and w.backlog > 0
      and ${keyAt({ queue: "delivery_id" }, sql`w.workspace_id`, range, 0)} is not null`,
  );
  yield* inTurns(due.map(({ workspace_id }) => failExpired(app, workspace_id, range.before)));
}
