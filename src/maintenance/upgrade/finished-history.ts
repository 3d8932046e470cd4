import { sql } from "drizzle-orm";
import type { Transaction } from "../../db/transaction.ts";
import { firstIdAt, timeOfId } from "../../events/ids.ts";
import { spanOfPeriod } from "../../events/positions.ts";
import { HISTORY_STEP } from "../../history/conversion.ts";
import { commonIds } from "../../history/log.ts";
import type { Cleaned } from "../../history/snapshot.ts";
import { DAY_MS } from "../../platform/time.ts";
import { convertEvents, ERAS, openPeriod, roomFor } from "./convert-events.ts";
import {
  BATCH_BYTES,
  BATCH_EVENTS,
  dropOldLayout,
  hasOldEvents,
  LOG_MIGRATION,
  type OldWorkspace,
  readOldEvents,
} from "./old-events.ts";
import type { UpgradeStep } from "./steps.ts";

// History is converted a day at a time, newest first, and within a day one workspace after another. A day's period has
// the day's number since 1970, so it expires like any other. Its positions are given out from the top down.

type Cursor = {
  day: number;
  /** Every event from this ID on is converted. Readers compare with it. */
  unconverted_before: string;
  /** The workspace in hand, by number. */
  workspace: number;
  /** Its lowest converted ID and position of this day. */
  reached: { id: string; position: number } | null;
};

/** Workspaces with few events share a transaction, up to this many. */
const BATCH_WORKSPACES = 50;
const END_OF_IDS = "ffffffff-ffff-ffff-ffff-ffffffffffff";

/** The newest day that has an event below `before`. One dated after the upgrade, by a wrong clock, joins its day. */
async function dayBelow(tx: Transaction, before: string, firstKeptId: string): Promise<Cursor | null> {
  const [newest] = await tx.execute<{ id: string; upgraded_ms: number }>(sql`
    select e.id, (select max(opened_ms) from periods where number <= 100000) as upgraded_ms
    from workspace_state w cross join lateral (
      select id from events_format_1 where workspace_id = w.workspace_id and id >= ${firstKeptId} and id < ${before}
      order by id desc limit 1) as e
    where w.deleted_at is null order by e.id desc limit 1`);
  if (!newest) return null;
  const ms = timeOfId(newest.id);
  const day = Math.floor(Math.min(ms, newest.upgraded_ms ?? ms) / DAY_MS);
  return { day, unconverted_before: firstIdAt(ms + 1), workspace: 0, reached: null };
}

/** What has expired is not converted. Cleaning removes nothing from the log until the upgrade has ended. */
async function readHorizons(tx: Transaction): Promise<{ firstKeptId: string; firstLiveId: string }> {
  const [cleaned] = await tx.execute<Cleaned>(sql`select * from cleaning where id = 1`);
  return {
    firstKeptId: firstIdAt(cleaned?.history_before_ms ?? 0),
    firstLiveId: firstIdAt(cleaned?.payloads_before_ms ?? 0),
  };
}

/** Comes last, since it holds up their ingest. A workspace that is deleted later is purged of what the batch wrote. */
async function checkNotDeleted(tx: Transaction, ids: string[]): Promise<void> {
  const present = await tx.execute(sql`select from workspace_state
    where workspace_id = any(${sql.param(ids)}::uuid[]) and deleted_at is null order by workspace_id for share`);
  if (present.length < ids.length)
    throw new Error("A workspace was deleted during its conversion, which will skip it.");
}

export const finishedHistory: UpgradeStep<Cursor> = {
  name: HISTORY_STEP,
  title: "Converting finished history",
  migration: LOG_MIGRATION,
  mode: "background",

  async plan({ tx }) {
    const cursor = await dayBelow(tx, END_OF_IDS, firstIdAt(0));
    if (!cursor) return null;
    const [size] = await tx.execute<{ total: number }>(sql`
      select case when reltuples > 0 then reltuples else (select count(*) from events_format_1) end::float8 as total
      from pg_class where oid = 'events_format_1'::regclass`);
    return { total: size?.total ?? 0, cursor };
  },

  async run({ tx, keyring }, cursor) {
    const { day, unconverted_before } = cursor;
    const { firstKeptId, firstLiveId } = await readHorizons(tx);
    const dayStart = firstIdAt(day * DAY_MS);
    const { from } = commonIds({ from: dayStart, before: unconverted_before }, { from: firstKeptId });
    const workspaces = await tx.execute<OldWorkspace>(sql`
      select workspace_id, number from (
        select * from workspace_state where number >= ${cursor.workspace} and deleted_at is null order by number offset 0) as w
      where (select true from events_format_1
        where workspace_id = w.workspace_id and id >= ${from} and id < ${unconverted_before} limit 1)
      limit ${BATCH_WORKSPACES}`);
    if (workspaces.length === 0) return { done: 0, next: await dayBelow(tx, dayStart, firstKeptId) };

    await openPeriod(tx, day, day * DAY_MS);
    const top = { id: unconverted_before, position: spanOfPeriod(day).until };
    const written: string[] = [];
    let [next, done, bytes] = [cursor, 0, 0];
    for (const workspace of workspaces) {
      const { workspace_id, number } = workspace;
      const reached = (number === cursor.workspace && cursor.reached) || top;
      const chosen = sql`select * from events_format_1
        where workspace_id = ${workspace_id} and id >= ${from} and id < ${reached.id} order by id desc limit ${BATCH_EVENTS}`;
      const events = (await readOldEvents(tx, chosen, { queued: false, firstLiveId })).reverse();
      const position = reached.position - roomFor(events.length);
      await convertEvents(tx, await keyring(), { workspace, era: ERAS.history, from: position }, events);
      written.push(workspace_id);
      done += events.length;
      for (const { envelope } of events) bytes += Buffer.byteLength(envelope ?? "");
      if (done >= BATCH_EVENTS || bytes >= BATCH_BYTES) {
        next = { ...cursor, workspace: number, reached: { id: events[0]?.id ?? reached.id, position } };
        break;
      }
      next = { ...cursor, workspace: number + 1, reached: null };
    }
    await checkNotDeleted(tx, written);
    return { done, next };
  },
};

/** A step of its own, so that a backup which holds the tables delays only this. */
export const oldLayout: UpgradeStep<0> = {
  name: "log: old layout",
  title: "Dropping the old tables",
  migration: LOG_MIGRATION,
  mode: "background",

  async plan({ tx }) {
    if (await hasOldEvents(tx)) return { total: 1, cursor: 0 };
    await dropOldLayout(tx);
    return null;
  },

  async run({ tx }) {
    // Deliveries queue behind the wait. If it times out, the job tries again.
    await tx.execute(sql`select set_config('lock_timeout', '250ms', true)`);
    await dropOldLayout(tx);
    return { done: 1, next: null };
  },
};
