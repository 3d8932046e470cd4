import { type SQL, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { EVERY_DELIVERY } from "../../history/search/selection.ts";
import { CHUNK, endWaiting, failFromLog, waitAsRows } from "../../queue/finish.ts";
import { inWorkspace, underLock } from "../../queue/ledger.ts";
import { lookUp, type Pass, roundRobin, whileMore } from "./pass.ts";
import { firstIdAtSql } from "./spans.ts";

function failExpiredRows(app: App, workspaceId: string, before: string): Pass {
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

function failExpiredInLog(app: App, workspaceId: string, before: string): Pass {
  return whileMore(() =>
    inWorkspace(app, workspaceId, async (ledger, workspace) => {
      for (const lane of workspace.lanes.values()) {
        if (await failFromLog(ledger, lane, "payload_expired", (entry) => entry.delivery_id < before)) return true;
      }
      return false;
    }),
  );
}

/**
 * For the row `w` of `workspace_state`, where the last era begins that has begun to expire. Events of earlier eras that
 * have not expired were dated by a clock that ran ahead.
 */
const lastExpiringEra = (before: SQL): SQL => sql`(
  select max(block)::float8 from generate_series(1, w.era) as later(era) cross join lateral (
    select block, first_id from blocks where workspace = w.number and era = later.era order by first_id limit 1) as b
  where first_id < ${before})`;

/** Gives rows to the deliveries that are dated ahead, so that cursors reach the expired ones behind them. */
function passDatedAhead(app: App, workspaceId: string, eraStart: number): Pass {
  return whileMore(() =>
    inWorkspace(app, workspaceId, async (ledger, workspace) => {
      for (const lane of workspace.lanes.values()) {
        if (lane.cursor < eraStart && (await waitAsRows(ledger, lane, eraStart))) return true;
      }
      return false;
    }),
  );
}

type Due = { workspace_id: string; before: string; has_rows: boolean; in_log: boolean; era_start: number | null };

async function* failExpiredIn(app: App, { workspace_id, before, has_rows, in_log, era_start }: Due): Pass {
  if (era_start !== null) yield* passDatedAhead(app, workspace_id, era_start);
  if (has_rows || era_start !== null) yield* failExpiredRows(app, workspace_id, before);
  if (in_log || era_start !== null) yield* failExpiredInLog(app, workspace_id, before);
}

/**
 * A claim fails what has expired too, but none reaches a lane that is paused or tripped, or has no worker.
 * This also moves a cursor past expired deliveries that were cancelled, so that it holds back no cleaning.
 */
export async function* failExpiredQueue(app: App): Pass {
  const termSeconds = sql`least(w.payload_retention_seconds, ${app.settings.payloadRetentionSeconds}::float8)`;
  const firstLive = firstIdAtSql(sql`${await trustedNowMs(app.db)}::float8 - ${termSeconds} * 1000 + 1`);
  const due = await lookUp<Due>(
    app,
    sql`select * from (
      select w.workspace_id, term.before,
        (select delivery_id < term.before from queue where workspace_id = w.workspace_id order by delivery_id limit 1) as has_rows,
        exists (select from lanes l where l.workspace_id = w.workspace_id and l.cursor < l.log_until and (
          select id < term.before from events where workspace = w.number and position >= l.cursor::bigint
          order by position limit 1)) as in_log,
        (select era.start from (select ${lastExpiringEra(sql`term.before`)} as start offset 0) as era where exists (
          select from lanes l where l.workspace_id = w.workspace_id and l.cursor < least(l.log_until, era.start))) as era_start
      from workspace_state w cross join lateral (select ${firstLive} as before) as term
      where w.deleted_at is null and w.workspace_id = any(array(
        select workspace_id from lanes where backlog > 0 or cursor < log_until)) offset 0) as backlogs
    where has_rows or in_log or era_start is not null`,
  );
  yield* roundRobin(due.map((each) => failExpiredIn(app, each)));
}
