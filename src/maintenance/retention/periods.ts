import { setTimeout as sleep } from "node:timers/promises";
import { and, desc, eq, isNull, lt, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { createPartitions, PERIOD_SIZE } from "../../db/partitions.ts";
import { periods } from "../../db/tables/cell/log.ts";
import { transaction } from "../../db/transaction.ts";
import { timeOfId } from "../../events/ids.ts";
import { spanOfPeriod } from "../../events/positions.ts";
import { inBlock } from "../../history/log.ts";
import { DAY_MS } from "../../platform/time.ts";
import { lookUp } from "./pass.ts";

// A period is open while it is the highest, closed once there is a higher one, and sealed when its last writer has ended
// and `newest_ms` is set. Only a sealed period is dropped.

export const LONGEST_PERIOD_MS = DAY_MS;

/** As under the default terms. It bounds the partitions that a search visits, and the disk that expired events hold. */
const PERIODS_A_TERM = 30;
/** Fewer events are quicker to delete than their partitions are to make and drop. */
const EVENTS_WORTH_A_PERIOD = 20_000;
/** Periods that can't be dropped, as beside a long reader, must not pile up. */
const MOST_PERIODS = 45;
/** Positions are doubles. The upper half of the numbers that they allow is left for daily periods, for millennia. */
const LAST_SHORT_PERIOD = 2 ** 52 / PERIOD_SIZE;

const WRITERS_POLL_MS = 20;
const WRITERS_POLLS = 50;

/** After a day, or once a workspace has used half of the positions. Under a short term a busy period ends sooner. */
async function isOver(app: App, period: number, ageMs: number): Promise<boolean> {
  if (ageMs >= LONGEST_PERIOD_MS) return true;
  const { from } = spanOfPeriod(period);
  const [used] = await app.db.execute<{ most: number; events: number; periods: number }>(sql`
    select max(events)::float8 as most, sum(events)::float8 as events, (select count(*)::int from periods) as periods
    from (select next_position - ${from}::bigint as events from workspace_state) as w where events > 0`);
  if (!used) return false;
  if (used.most > PERIOD_SIZE / 2) return true;
  const mayBeShort = used.periods < MOST_PERIODS && period < LAST_SHORT_PERIOD;
  const shortMs = (app.settings.historyRetentionSeconds * 1000) / PERIODS_A_TERM;
  return mayBeShort && ageMs >= shortMs && used.events >= EVENTS_WORTH_A_PERIOD;
}

/** Until the next is open, the last one serves. */
export async function openPeriodIfDue(app: App): Promise<void> {
  const trustedMs = await trustedNowMs(app.db);
  const [open] = await app.db.select().from(periods).orderBy(desc(periods.number)).limit(1);
  if (!open) throw new Error("The table `periods` is empty.");
  if (!(await isOver(app, open.number, Math.abs(trustedMs - open.opened_ms)))) return;
  const number = open.number + 1;
  await transaction(app.db, async (tx) => {
    await createPartitions(tx, number);
    await tx.insert(periods).values({ number, opened_ms: trustedMs }).onConflictDoNothing();
  });
}

/** A writer learns its period after it has locked its workspace, so any that knows a closed one is among these. */
async function workspaceLockers(app: App): Promise<string[]> {
  const rows = await app.db.execute<{ id: string }>(sql`
    select virtualtransaction as id from pg_locks
    where relation = 'workspace_state'::regclass and mode = 'RowShareLock'
      and database = (select oid from pg_database where datname = current_database())`);
  return rows.map(({ id }) => id);
}

async function haveWritersEnded(app: App): Promise<boolean> {
  let writers = new Set(await workspaceLockers(app));
  for (let polls = 0; writers.size > 0 && polls < WRITERS_POLLS; polls++) {
    await sleep(WRITERS_POLL_MS);
    writers = writers.intersection(new Set(await workspaceLockers(app)));
  }
  return writers.size === 0;
}

/** IDs rise within an era, so a workspace's highest is its last in the period, or the last of an era that ended there. */
async function newestEventMs(app: App, period: number): Promise<number> {
  const { from, until } = spanOfPeriod(period);
  const lastEvent = sql`select id from events
    where workspace = w.number and position >= ${from}::bigint and position < ${until}::bigint`;
  const [newest] = await lookUp<{ id: string | null }>(
    app,
    sql`select max(last.id::text collate "C") as id from workspace_state w cross join lateral (
      (${lastEvent} order by position desc limit 1)
      union all
      select e.id from generate_series(0, w.era) as eras(era)
      cross join lateral (
        select block from blocks where workspace = w.number and era = eras.era order by first_id desc limit 1) as b
      cross join lateral (${lastEvent} and ${inBlock(sql`b.block`)} order by position desc limit 1) as e) as last`,
  );
  return newest?.id ? timeOfId(newest.id) : 0;
}

export async function sealClosedPeriods(app: App): Promise<void> {
  const closed = await app.db
    .select()
    .from(periods)
    .where(and(isNull(periods.newest_ms), lt(periods.number, sql`(select max(number) from periods)`)));
  if (closed.length === 0 || !(await haveWritersEnded(app))) return;
  for (const { number } of closed) {
    const newest_ms = await newestEventMs(app, number);
    await app.db.update(periods).set({ newest_ms }).where(eq(periods.number, number));
  }
}
