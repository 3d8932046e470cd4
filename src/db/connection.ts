import { type SQL, sql } from "drizzle-orm";
import { drizzle, type PostgresJsDatabase } from "drizzle-orm/postgres-js";
import postgres from "postgres";
import type { Cell } from "./cells/cell.ts";
import { type Open, openSession } from "./connections/link.ts";

/** Drizzle on the pool or inside a transaction. */
export type Queries = PostgresJsDatabase;
/** `cell` is set on an added cell's pool. */
export type Database = Queries & { $client: postgres.Sql; cell?: Cell };

export type Overrides = Pick<
  postgres.Options<Record<string, never>>,
  "max" | "ssl" | "query_timeout" | "idle_timeout" | "max_lifetime" | "onnotify" | "onclose"
> & { open?: Open };

/** Fly.io asks for at most 600 s. The rest is for the work that a connection has in hand. */
export const LIFETIME_SECONDS = 540;

export function connect(url: string, overrides: Overrides = {}): Database {
  return drizzle(
    postgres(url, {
      max: 10,
      // A try that began during an outage holds up the next for this long.
      connect_timeout: 5,
      // Spread out, so that a pool's connections don't all end together.
      max_lifetime: (): number => LIFETIME_SECONDS - 120 * Math.random(),
      // The last resort. A server finds a silent connection much sooner: see `connections/silence.ts`.
      query_timeout: 30,
      idle_timeout: 20,
      queue_timeout: 15,
      backoff: (attempt: number): number => Math.min(0.05 * 2 ** attempt, 1),
      onnotice: () => {},
      connection: { application_name: "waybill" },
      ...{ open: openSession, ...overrides },
    }),
  );
}

/** The database's clock in whole Unix milliseconds. It moves during a transaction. */
export const NOW_MS: SQL<number> = sql`floor(date_part('epoch', waybill_now()) * 1000)`;

export async function databaseNowMs(db: Queries): Promise<number> {
  const [row] = await db.execute<{ now_ms: number }>(sql`select ${NOW_MS} as now_ms`);
  return Number(row?.now_ms);
}

/** The same by the clock of the node that has the cell, which is the one that a ledger reads. */
export async function cellNowMs(db: Queries): Promise<number> {
  const [row] = await db.execute<{ now_ms: number }>(
    sql`select ${NOW_MS} as now_ms from periods order by number desc limit 1`,
  );
  return Number(row?.now_ms);
}
