import { type SQL, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { BATCH, countCleaned, exclusively, type Pass } from "./pass.ts";

/** Tables, each with the UUID column that follows `workspace_id` in an index. Their rows go together. */
export type Group = Record<string, string>;

/** History beside the log. */
export const HISTORY: Group = {
  deliveries: "id",
  attempts: "delivery_id",
  delivery_actions: "delivery_id",
  idempotency_keys: "event_id",
  captures: "id",
  audit: "id",
};

/** Kept responses last as long as payloads. */
export const RESPONSES: Group = { responses: "id" };

export const REQUESTS: Group = { actions: "id", sweeps: "id", backfills: "id", erasures: "id" };

export type Range = { from: string; before: string };

function within(workspace: SQL, key: string, { from, before }: Range): SQL {
  return sql`workspace_id = ${workspace} and ${sql.raw(key)} >= ${from} and ${sql.raw(key)} < ${before}`;
}

/** The lowest of the tables' keys at `place` in the range, or null if none has so many rows. */
export function keyAt(group: Group, workspace: SQL, range: Range, place: number): SQL {
  const keys = Object.entries(group).map(
    ([table, key]) =>
      sql`(select ${sql.raw(key)} from ${sql.raw(table)} where ${within(workspace, key, range)} order by 1 offset ${place} limit 1)`,
  );
  return sql`least(${sql.join(keys, sql`, `)})`;
}

/** Deletes the start of the range, and returns where it stopped. */
function deleteBatch(app: App, group: Group, workspaceId: string, range: Range): Promise<string> {
  const tables = Object.keys(group);
  const workspace = sql`${workspaceId}`;
  return exclusively(app, `${tables[0]} ${workspaceId}`, async (db) => {
    const [edge] = await db.execute<{ key: string | null }>(
      sql`select ${keyAt(group, workspace, range, BATCH)} as key`,
    );
    // The batch takes in the rest of that event's keys, so that no trace is ever half gone.
    const pastEvent = edge?.key && `${edge.key.slice(0, 34)}ff`;
    const before = pastEvent && pastEvent < range.before ? pastEvent : range.before;
    const deletions = Object.entries(group).map(
      ([table, key]) =>
        sql`${sql.raw(`gone_${table} as (delete from ${table}`)} where ${within(workspace, key, { ...range, before })} returning 1)`,
    );
    const counts = tables.map((table) => `(select count(*)::int from gone_${table}) as ${table}`).join(", ");
    const [gone = {}] = await db.execute<Record<string, number>>(
      sql`with ${sql.join(deletions, sql`, `)} select ${sql.raw(counts)}`,
    );
    for (const [table, count] of Object.entries(gone)) countCleaned(app, table, count);
    return before;
  });
}

export async function* deleteRange(app: App, group: Group, workspaceId: string, { from, before }: Range): Pass {
  let next = await deleteBatch(app, group, workspaceId, { from, before });
  while (next < before) {
    yield;
    next = await deleteBatch(app, group, workspaceId, { from: next, before });
  }
}
