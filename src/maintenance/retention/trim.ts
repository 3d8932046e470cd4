import { and, between, type SQL, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { hasPartition, type PartitionedTable, PERIOD_SIZE } from "../../db/partitions.ts";
import { periods } from "../../db/tables/cell/log.ts";
import type { Transaction } from "../../db/transaction.ts";
import { firstIdAt } from "../../events/ids.ts";
import { BLOCK_SIZE, type Span } from "../../events/positions.ts";
import { inBlock } from "../../history/log.ts";
import { HOUR_MS } from "../../platform/time.ts";
import type { Horizons } from "./horizons.ts";
import { copyLongReadings } from "./long-readings.ts";
import { FIRST_ABOVE_OWN_HORIZON } from "./own-terms.ts";
import { BATCH, countCleaned, onLogOf, type Pass, roundRobin, whileMore } from "./pass.ts";
import { LONGEST_PERIOD_MS } from "./periods.ts";
import { type ExpiredSpan, findExpiredSpans, IN_SPAN, inSpan } from "./spans.ts";

// Deletes what dropping partitions would remove too late: in a quiet cell under a term of a day or less, in a period that
// stayed open too long, and beside something that keeps its period from being dropped.

const BLOCKS_AT_ONCE = Math.floor(BATCH / BLOCK_SIZE);
/** Opening, sealing and dropping each wait for their job's turn. */
const DROP_DELAY_MS = 30_000;

/** A period is dropped when its newest event expires, so its oldest is left this long for that. */
async function leftForTheDropMs(app: App, table: PartitionedTable, horizonMs: number, termMs: number): Promise<number> {
  if (termMs > LONGEST_PERIOD_MS) return LONGEST_PERIOD_MS + 2 * HOUR_MS;
  const soonMs = termMs / 10 + DROP_DELAY_MS;
  const isDueSoon = between(periods.newest_ms, horizonMs - soonMs, horizonMs + soonMs);
  return (await app.db.$count(periods, and(isDueSoon, hasPartition(table)))) > 0 ? soonMs : 0;
}

async function overdueBefore(app: App, table: PartitionedTable, horizonMs: number, termSeconds: number): Promise<SQL> {
  return sql`${firstIdAt(horizonMs - (await leftForTheDropMs(app, table, horizonMs, termSeconds * 1000)))}::uuid`;
}

/** The ID of the event of the payload `p`. */
const EVENT_ID = sql`(select id from events where workspace = p.workspace and position = p.position limit 1)`;

async function* trimPayloadsOf(app: App, span: ExpiredSpan): Pass {
  let { from } = span;
  yield* whileMore(() =>
    onLogOf(app, span.workspace, async (tx) => {
      const gone = await tx.execute<{ position: number }>(sql`
        delete from payloads where ${inSpan({ ...span, from })} and position = any(array(
          select position from (
            select workspace, position from payloads where ${inSpan({ ...span, from })} order by position limit ${BATCH}) as p
          where (${EVENT_ID} >= ${span.before}) is not true))
        returning position::float8`);
      countCleaned(app, "payloads", gone.length);
      from = Math.max(from, ...gone.map(({ position }) => position));
      return gone.length === BATCH;
    }),
  );
}

export async function* trimPayloads(app: App, { payloads_before_ms }: Horizons): Pass {
  const overdue = await overdueBefore(app, "payloads", payloads_before_ms, app.settings.payloadRetentionSeconds);
  const spans = await findExpiredSpans(app, {
    before: sql`greatest(${overdue}, ${FIRST_ABOVE_OWN_HORIZON})`,
    isDue: sql`(select (${EVENT_ID} >= s.before) is not true
      from (select workspace, position from payloads where ${IN_SPAN} order by position limit 1) as p)`,
  });
  yield* roundRobin(spans.map((span) => trimPayloadsOf(app, span)));
}

/** Whether no event can be added to the block. Only a block's first event writes its row in `blocks`. */
function isClosed(workspace: SQL, block: SQL): SQL {
  return sql`(
    ${block} + ${sql.raw(String(BLOCK_SIZE))} <= (select next_position from workspace_state where workspace_id = ${workspace})
    or not exists (select from periods where number = ${block} / ${sql.raw(String(PERIOD_SIZE))} and newest_ms is null))`;
}

/** `column` comes before `block` in the table's key, so its values are walked one by one. */
function deleteBlocksFrom(table: string, column: string, workspace: number, span: Span, blocks: SQL): SQL {
  const [from, key] = [sql.raw(table), sql.raw(column)];
  const period = span.from - (span.from % PERIOD_SIZE);
  // The bounds choose the partition. Narrower ones would make each step read up to the next match.
  const next = (above: SQL): SQL => sql`(select ${key} from ${from} where workspace = ${workspace} and ${above}
    and block >= ${period}::bigint and block < ${period + PERIOD_SIZE}::bigint order by ${key} limit 1)`;
  return sql`with recursive found(value) as (
      select ${next(sql`true`)} union all select ${next(sql`${key} > found.value`)} from found where value is not null)
    delete from ${from} where workspace = ${workspace} and ${key} = any(array(select value from found))
      and block >= ${span.from}::bigint and block < ${span.until}::bigint and (block = any(${blocks})) is true`;
}

/** Returns whether more may be left. */
async function trimBlocks(app: App, tx: Transaction, expired: ExpiredSpan, trustedMs: number): Promise<boolean> {
  const { workspace, workspace_id, era, before } = expired;
  const oldestBlocks = sql`select block, first_id from blocks where workspace = ${workspace} and era = ${era}
    and first_id < ${before} order by first_id limit ${BLOCKS_AT_ONCE}`;
  const [oldest] = await tx.execute<{ block: number }>(sql`select block::float8 from (${oldestBlocks}) as b limit 1`);
  if (!oldest) return false;
  const periodEnd = oldest.block - (oldest.block % PERIOD_SIZE) + PERIOD_SIZE;
  const until = Math.min(oldest.block + BLOCKS_AT_ONCE * BLOCK_SIZE, periodEnd, expired.until);
  const span = { ...expired, from: oldest.block, until };

  await copyLongReadings(app, tx, span, trustedMs);
  const [gone] = await tx.execute<Record<string, number>>(sql`
    with old as (delete from events where ${inSpan(span)} and id < ${before} returning position),
      texts as (delete from payloads where ${inSpan(span)} and position = any(array(select position from old)) returning 1)
    select (select count(*)::int from old) as events, (select count(*)::int from texts) as payloads`);
  for (const [table, count] of Object.entries(gone ?? {})) countCleaned(app, table, count);

  const emptied = await tx.execute<{ block: string }>(sql`
    delete from blocks where workspace = ${workspace} and era = ${era} and first_id = any(array(
      select first_id from (${oldestBlocks}) as b
      where block < ${until}::bigint and ${isClosed(sql`${workspace_id}`, sql`b.block`)}
        and (select true from events where workspace = ${workspace} and ${inBlock(sql`b.block`)} limit 1) is null))
    returning block::text`);
  if (emptied.length === 0) return false;
  const blocks = sql`${sql.param(emptied.map(({ block }) => block))}::bigint[]`;
  await tx.execute(deleteBlocksFrom("postings", "term", workspace, span, blocks));
  await tx.execute(deleteBlocksFrom("outcomes", "lane", workspace, span, blocks));
  return until < expired.until;
}

export async function* trimHistory(app: App, { history_before_ms, trustedMs }: Horizons): Pass {
  const spans = await findExpiredSpans(app, {
    before: await overdueBefore(app, "events", history_before_ms, app.settings.historyRetentionSeconds),
    isDue: sql`coalesce(
      (select id from events where workspace = s.workspace and ${inBlock(sql`s.first`)} order by position limit 1) < s.before,
      ${isClosed(sql`s.workspace_id`, sql`s.first`)})`,
  });
  yield* roundRobin(
    spans.map((span) => whileMore(() => onLogOf(app, span.workspace, (tx) => trimBlocks(app, tx, span, trustedMs)))),
  );
}
