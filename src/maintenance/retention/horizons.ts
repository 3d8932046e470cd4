import { sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { trustedNowMs } from "../../db/clock.ts";
import { unfinishedSteps } from "../../db/migrations/progress.ts";
import { type Cleaned, fallbackHorizonMs } from "../../history/snapshot.ts";

/** What was accepted before a horizon is hidden from readers, and so may be removed. */
export type Horizons = Cleaned & { trustedMs: number };

/** Every removal from the log starts here. A term that is lengthened brings nothing back, since parts may be gone. */
export async function advanceHorizons(app: App): Promise<Horizons> {
  const trustedMs = await trustedNowMs(app.db);
  const advanced = (column: keyof Cleaned, termSeconds: number) => sql`${sql.raw(column)} = case
    when ${sql.raw(column)} > ${trustedMs}::float8 then ${fallbackHorizonMs(trustedMs, termSeconds)}::float8
    else greatest(${sql.raw(column)}, ${trustedMs - termSeconds * 1000 + 1}::float8) end`;
  const [cleaned] = await app.db.execute<Cleaned>(sql`update cleaning set
      ${advanced("payloads_before_ms", app.settings.payloadRetentionSeconds)},
      ${advanced("history_before_ms", app.settings.historyRetentionSeconds)}
    returning payloads_before_ms, history_before_ms`);
  if (!cleaned) throw new Error("The table `cleaning` has lost its row.");
  return { ...cleaned, trustedMs };
}

/** An upgrade writes old history into closed periods, so nothing is removed from the log until it has finished. */
export async function isUpgrading(app: App): Promise<boolean> {
  return (await unfinishedSteps(app.db)).length > 0;
}
