import { type SQL, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { fallbackHorizonMs } from "../../history/snapshot.ts";
import { deleteRows } from "./leftovers.ts";
import { lookUp, type Pass } from "./pass.ts";
import { firstIdAtSql } from "./spans.ts";

// A workspace whose payload term is shorter than the installation's has a horizon of its own. Partitions are shared, so
// what falls below it is deleted row by row.

/** Of the row `w` of `workspace_state`, the lowest ID that is above its own horizon. */
export const FIRST_ABOVE_OWN_HORIZON: SQL = firstIdAtSql(sql`w.own_payloads_before_ms`);

/** One workspace at a time, since its row is its lock. One that has no event above its horizon is left alone. */
export async function* advanceOwnHorizons(app: App): Pass {
  const trustedMs = await trustedNowMs(app.db);
  const due = await lookUp<{ workspace_id: string; term: number | null }>(
    app,
    sql`select workspace_id, payload_retention_seconds as term from workspace_state w
      where deleted_at is null and (own_payloads_before_ms > ${trustedMs}::float8
        or payload_retention_seconds is not null and (last_id >= ${FIRST_ABOVE_OWN_HORIZON} or era > 0))`,
  );
  for (const { workspace_id, term } of due) {
    await app.db.execute(sql`update workspace_state set own_payloads_before_ms = case
        when own_payloads_before_ms > ${trustedMs}::float8 then ${fallbackHorizonMs(trustedMs, term ?? Infinity)}::float8
        else greatest(own_payloads_before_ms, ${trustedMs}::float8 - payload_retention_seconds * 1000::float8 + 1) end
      where workspace_id = ${workspace_id}`);
    yield;
  }
}

export function deleteResponsesByOwnTerm(app: App): Pass {
  return deleteRows(
    app,
    "responses",
    sql`select old.ctid from workspace_state w cross join lateral (
        select ctid from responses where workspace_id = w.workspace_id and id < ${FIRST_ABOVE_OWN_HORIZON} order by id) old
      where w.own_payloads_before_ms > 0`,
  );
}
