import { sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { CLOCK_READING, type ClockReading, type Times, timesOf } from "../db/clock.ts";
import type { Queries } from "../db/connection.ts";
import { prepared } from "../db/statement.ts";
import { errorCode, Problem } from "../platform/errors.ts";
import { withinPoolShare } from "./pool-share.ts";

/** One consistent view of a workspace. Either no lock is held, or the workspace's is. */
export type Snapshot = Times & { app: App; db: Queries; workspaceId: string };

const QUERY_CANCELED = "57014";

/** With these, a query that asks for an index's order gets that index, however stale the statistics are. */
const PLAN_BY_ORDER = sql`
  set_config('enable_sort', 'off', true),
  set_config('enable_seqscan', 'off', true),
  set_config('enable_bitmapscan', 'off', true),
  set_config('enable_hashjoin', 'off', true),
  set_config('enable_mergejoin', 'off', true),
  set_config('max_parallel_workers_per_gather', '0', true),
  set_config('jit', 'off', true)`;

export async function inSnapshot<Result>(
  app: App,
  workspaceId: string,
  read: (snapshot: Snapshot) => Promise<Result>,
): Promise<Result> {
  try {
    return await withinPoolShare(app, workspaceId, "reading", () =>
      app.db.transaction(
        async (db) => {
          const [clock] = await db.execute<ClockReading>(sql`select ${CLOCK_READING}, ${PLAN_BY_ORDER},
          set_config('statement_timeout', '25s', true),
          set_config('idle_in_transaction_session_timeout', '30s', true)`);
          return read({ app, db, workspaceId, ...timesOf(clock) });
        },
        { isolationLevel: "repeatable read", accessMode: "read only" },
      ),
    );
  } catch (error) {
    if (errorCode(error) !== QUERY_CANCELED) throw error;
    throw new Problem(503, "search_too_slow", "This took over 25 seconds. Narrow it with from and to.");
  }
}

export const planByOrder = prepared(sql`select ${PLAN_BY_ORDER}`)({});
