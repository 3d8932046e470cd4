import { sql } from "drizzle-orm";
import type { Transaction } from "../../db/transaction.ts";
import { firstIdAt } from "../../events/ids.ts";
import { spanOfPeriod } from "../../events/positions.ts";
import { convertEvents, ERAS, openPeriod, roomFor } from "./convert-events.ts";
import { BATCH_EVENTS, LOG_MIGRATION, type OldWorkspace, readOldEvents } from "./old-events.ts";
import type { UpgradeStep } from "./steps.ts";

/** The workspace in hand by its number, the last of its queue's keys that is dealt with, and its next position. */
type Cursor = { workspace: number; after: string; position: number };

/** The last before the periods of new events. */
const PERIOD = 99_999;

const startOf = (workspace: number): Cursor => ({
  workspace,
  after: firstIdAt(0),
  position: spanOfPeriod(PERIOD).from,
});

async function nextWorkspace(tx: Transaction, from: number): Promise<OldWorkspace | undefined> {
  const [found] = await tx.execute<OldWorkspace>(sql`select workspace_id, number from workspace_state
    where number >= ${from} and backlog > 0 and deleted_at is null order by number limit 1`);
  return found;
}

/** Converts the events that queued deliveries need, before any dispatcher runs. */
export const queuedEvents: UpgradeStep<Cursor> = {
  name: "log: queued events",
  title: "Converting queued events",
  migration: LOG_MIGRATION,
  mode: "blocking",

  async plan({ tx }) {
    const [{ total = 0, opened_ms = 0 } = {}] = await tx.execute<{ total: number; opened_ms: number }>(sql`
      select (select coalesce(sum(backlog), 0)::float8 from workspace_state where deleted_at is null) as total,
        min(opened_ms) as opened_ms from periods`);
    if (total === 0) return null;
    await openPeriod(tx, PERIOD, opened_ms);
    return { total, cursor: startOf(0) };
  },

  async run({ tx, keyring }, cursor) {
    const workspace = await nextWorkspace(tx, cursor.workspace);
    if (!workspace) return { done: 0, next: null };
    const { workspace_id, number } = workspace;
    const { after, position } = number === cursor.workspace ? cursor : startOf(number);
    const queued = await tx.execute<{ id: string }>(sql`
      select (left(delivery_id::text, 34) || '00')::uuid as id from queue
      where workspace_id = ${workspace_id} and delivery_id > ${after} order by delivery_id limit ${BATCH_EVENTS}`);
    const chosen = sql`select e.* from unnest(${sql.param([...new Set(queued.map(({ id }) => id))])}::uuid[]) as wanted(id)
      cross join lateral (select * from events_format_1 where workspace_id = ${workspace_id} and id = wanted.id limit 1) as e`;
    const events = await readOldEvents(tx, chosen, { queued: true, firstLiveId: firstIdAt(0) });
    const lastId = (events.at(-1) ?? queued.at(-1))?.id;
    if (!lastId) return { done: 0, next: startOf(number + 1) };

    await convertEvents(tx, await keyring(), { workspace, era: ERAS.queued, from: position }, events);
    // What stays in the old table is the finished history.
    await tx.execute(sql`delete from events_format_1
      where workspace_id = ${workspace_id} and id = any(${sql.param(events.map(({ id }) => id))}::uuid[])`);
    return {
      done: queued.filter(({ id }) => id <= lastId).length,
      next: { workspace: number, after: `${lastId.slice(0, 34)}ff`, position: position + roomFor(events.length) },
    };
  },
};
