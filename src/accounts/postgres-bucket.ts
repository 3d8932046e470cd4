import type { Algorithm } from "@upstash/ratelimit";
import { sql } from "drizzle-orm";
import { type Database, NOW_MS } from "../db/connection.ts";
import { prepared } from "../db/statement.ts";
import { grouped } from "../platform/grouping.ts";

/** A bucket holds `burst` tokens, and gains `refill` in every `seconds`. */
export type Bucket = { burst: number; refill: number; seconds: number };

const number = (name: string) => sql`${sql.placeholder(name)}::float8`;

// The stored count goes below zero by as many whole tokens as were refused, which tells the caller how many it got.
// The next statement drops that part, so a refusal costs nothing. `updated_ms` goes back with the clock, but not for
// a statement that only waited for the row.
const take = prepared<{ key: string; count: number; burst: number; perMs: number }, { tokens: number }>(sql`
  insert into request_buckets as b (key, tokens, updated_ms)
  values (${sql.placeholder("key")}, ${number("burst")} - ${number("count")}, ${NOW_MS})
  on conflict (key) do update set
    tokens = least(
      ${number("burst")},
      b.tokens - least(0, floor(b.tokens)) + greatest(0, excluded.updated_ms - b.updated_ms) * ${number("perMs")}
    ) - ${number("count")},
    updated_ms = least(greatest(b.updated_ms, excluded.updated_ms), ${NOW_MS})
  returning tokens`);

/** A token bucket in PostgreSQL, as an algorithm for @upstash/ratelimit. A call costs 1, or -1 to give a token back. */
export function postgresTokenBucket(db: Database, { burst, refill, seconds }: Bucket): Algorithm<unknown> {
  const perMs = refill / seconds / 1000;
  const spend = grouped(async (costs: number[], key) => {
    const count = costs.reduce((sum, cost) => sum + cost);
    const [row] = await take({ key, count, burst, perMs })(db.$client);
    const tokens = Number(row?.tokens);
    let granted = costs.filter((cost) => cost > 0).length + Math.min(0, Math.floor(tokens));
    const reset = Date.now() + (1 - (tokens - Math.floor(tokens))) / perMs;
    const remaining = Math.max(0, Math.floor(tokens));
    return costs.map((cost) => ({ success: cost <= 0 || granted-- > 0, limit: burst, remaining, reset }));
  });
  return () => ({
    limit: async (_context, key, cost = 1) => ({ ...(await spend(key, cost)), pending: Promise.resolve() }),
    getRemaining: (_context, key) => spend(key, 0),
    resetTokens: async (_context, key) => void (await db.execute(sql`delete from request_buckets where key = ${key}`)),
  });
}
