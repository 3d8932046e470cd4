import { and, eq, isNull, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { workspaces } from "../../db/tables/accounts.ts";
import { workspaceState } from "../../db/tables/live.ts";
import { firstIdAt } from "../../events/ids.ts";
import { BATCH, exclusively, inTurns, lookUp, type Mark, type Pass, resume } from "./pass.ts";

const DEVICES_AT_ONCE = 1000;
const LONGEST_REST_MS = 60_000;

/** From the readings themselves, since a deleted device's stay. Going backwards lands on each one's newest, live row. */
async function devicesBelow(app: App, workspaceId: string, after: string | undefined): Promise<string[]> {
  const next = (
    below = sql`true`,
  ) => sql`(select device_id from readings where workspace_id = ${workspaceId} and ${below}
    order by device_id desc limit 1)`;
  const rows = await lookUp<{ id: string }>(
    app,
    sql`with recursive found(id) as (
        select ${after ? next(sql`device_id < ${after}`) : next()}
        union all
        select ${next(sql`device_id < found.id`)} from found where found.id is not null)
      select id from found where id is not null limit ${DEVICES_AT_ONCE}`,
  );
  return rows.map((row) => row.id);
}

type Stop = { device_id: string; reading_ms: number; count: number };
type Reached = Mark<number> & { seconds: number };
type Times = { fromMs: number; beforeMs: number };

/** Goes through the devices in order, the first of them from `firstFromMs`. Returns where a full batch stopped. */
function deleteBatch(
  app: App,
  workspaceId: string,
  devices: string[],
  firstFromMs: number,
  times: Times,
): Promise<Stop | undefined> {
  return exclusively(app, `readings ${workspaceId}`, async (db) => {
    // Retention counts from acceptance, so a reading that was sent late with an old time of its own stays its term.
    const [stop] = await db.execute<Stop>(sql`
      with old as (
        select r.* from unnest(${sql.param(devices)}::uuid[]) with ordinality d(id, place)
        cross join lateral (
          select ctid, device_id, reading_ms from readings
          where workspace_id = ${workspaceId} and device_id = d.id
            and reading_ms >= case when d.place = 1 then ${firstFromMs}::bigint else ${times.fromMs}::bigint end
            and reading_ms < ${times.beforeMs} and event_id < ${firstIdAt(times.beforeMs)}
          order by reading_ms limit ${BATCH}) r
        limit ${BATCH}),
      gone as (delete from readings where ctid = any(array(select ctid from old)))
      select device_id, reading_ms::float8, count(*) over ()::int as count from old order by device_id, reading_ms desc limit 1`);
    if (stop) app.metrics.cleanedRows.inc({ table: "readings" }, stop.count);
    return stop?.count === BATCH ? stop : undefined;
  });
}

export async function* deleteReadings(app: App, workspaceId: string, times: Times): Pass {
  let last: string | undefined;
  do {
    const page = await devicesBelow(app, workspaceId, last);
    let stop = page.length > 0 ? await deleteBatch(app, workspaceId, page, times.fromMs, times) : undefined;
    while (stop) {
      yield;
      stop = await deleteBatch(app, workspaceId, page.slice(page.indexOf(stop.device_id)), stop.reading_ms, times);
    }
    last = page[DEVICES_AT_ONCE - 1];
    yield;
  } while (last);
}

/** A long pass must not go on deleting by a setting that an admin has corrected. */
async function* whileRetentionIs(app: App, workspaceId: string, seconds: number, pass: Pass): Pass {
  const isUnchanged = and(eq(workspaces.id, workspaceId), eq(workspaces.reading_retention_seconds, seconds));
  while ((await app.db.$count(workspaces, isUnchanged)) > 0 && !(await pass.next()).done) yield;
}

/** Makes the passes that apply each workspace's own retention. */
export function expiringReadings(app: App): () => Pass {
  let marks = new Map<string, Reached>();
  return async function* (): Pass {
    const nowMs = await trustedNowMs(app.db);
    const all = await app.db
      .select({ id: workspaces.id, seconds: workspaces.reading_retention_seconds })
      .from(workspaces)
      .innerJoin(workspaceState, eq(workspaceState.workspace_id, workspaces.id))
      .where(isNull(workspaceState.deleted_at));
    const reached = new Map<string, Reached>();
    const passes: Pass[] = [];
    for (const { id, seconds } of all) {
      const retentionMs = seconds * 1000;
      const beforeMs = nowMs - retentionMs + 1;
      // A pass under another retention may have stopped short of its mark.
      const mark = marks.get(id)?.seconds === seconds ? marks.get(id) : undefined;
      // A pass visits every device, so it waits until it is worth that.
      if (mark && Math.abs(beforeMs - mark.upTo) < Math.min(retentionMs / 20, LONGEST_REST_MS)) {
        reached.set(id, mark);
        continue;
      }
      const start = resume(mark, 0, nowMs, retentionMs);
      passes.push(whileRetentionIs(app, id, seconds, deleteReadings(app, id, { fromMs: start.upTo, beforeMs })));
      reached.set(id, { ...start, upTo: beforeMs, seconds });
    }
    yield* inTurns(passes);
    marks = reached;
  };
}
