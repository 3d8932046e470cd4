import { setTimeout as sleep } from "node:timers/promises";
import type { SQL } from "drizzle-orm";
import type { App } from "../../app.ts";
import { lockForCleaning, logSubject } from "../../db/cleaning-lock.ts";
import { type Transaction, transaction } from "../../db/transaction.ts";
import { planByOrder } from "../../history/snapshot.ts";
import type { Job } from "../../platform/jobs.ts";

/** Rows of one table in one transaction. */
export const BATCH = 2000;

/** One round of cleaning. It yields after each batch, where the process may stop or do other work. */
export type Pass = AsyncGenerator<void, void>;

const LONGEST_PAUSE_MS = 100;

/** Pauses after each batch for as long as the batch took, which leaves the database to ingest half of the time. */
export function passJob(name: string, everyMs: number, begin: () => Pass): Job {
  let pass: Pass | undefined;
  return {
    name,
    everyMs,
    async run(): Promise<boolean> {
      const current = pass ?? begin();
      // A pass that throws is over, and the next begins anew.
      pass = undefined;
      const startedMs = performance.now();
      if ((await current.next()).done) return false;
      pass = current;
      await sleep(Math.min(performance.now() - startedMs, LONGEST_PAUSE_MS));
      return true;
    },
  };
}

/** One batch from each pass at a time, so that a large workspace does not hold up the others. */
export async function* roundRobin(passes: Pass[]): Pass {
  const line = new Set(passes);
  for (const pass of line) {
    line.delete(pass);
    if (!(await pass.next()).done) line.add(pass);
    yield;
  }
}

export async function* whileMore(batch: () => Promise<boolean>): Pass {
  while (await batch()) yield;
}

/** Processes that clean the same `subject` run one at a time, so they never meet on a row's lock. */
export function exclusively<Result>(
  app: App,
  subject: string,
  work: (db: Transaction) => Promise<Result>,
): Promise<Result> {
  return transaction(app.db, async (tx) => {
    tx.defer(planByOrder);
    await lockForCleaning(tx, subject);
    return work(tx);
  });
}

/** A transaction that changes the log of the workspace with this number. */
export function onLogOf<Result>(
  app: App,
  workspace: number,
  work: (tx: Transaction) => Promise<Result>,
): Promise<Result> {
  return exclusively(app, logSubject(workspace), work);
}

export function countCleaned(app: App, table: string, rows: number): void {
  if (rows > 0) app.metrics.cleanedRows.inc({ table }, rows);
}

export function lookUp<Row extends Record<string, unknown>>(app: App, query: SQL): Promise<Row[]> {
  return transaction(app.db, async (tx) => {
    tx.defer(planByOrder);
    return [...(await tx.execute<Row>(query))] as Row[];
  });
}

const LONGEST_RESCAN_MS = 600_000;

/**
 * Where the last pass ended. The next starts there, and so does not wade through dead rows that await vacuum.
 * Now and then one starts from the beginning, for what was committed late or kept back.
 */
export type Mark<Key> = { upTo: Key; rescannedMs: number };

export function resume<Key>(mark: Mark<Key> | undefined, first: Key, nowMs: number, retentionMs: number): Mark<Key> {
  const isFresh = mark && Math.abs(nowMs - mark.rescannedMs) < Math.min(retentionMs, LONGEST_RESCAN_MS);
  return isFresh ? mark : { upTo: first, rescannedMs: nowMs };
}
