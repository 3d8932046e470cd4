import { sql } from "drizzle-orm";
import { type App, perApp } from "../app.ts";
import { type StepProgress, unfinishedSteps } from "../db/migrations/progress.ts";
import { prepared } from "../db/statement.ts";
import { Problem } from "../platform/errors.ts";

// After an upgrade, finished history reaches the log in the background. Until then its deliveries have their rows, but
// their events can't be found.

export const HISTORY_STEP = "log: finished history";

const CODE = "history_converting";
const PROGRESS_KEPT_MS = 1000;

/** No row once all is converted. To be read before the events, which may be converted in between. */
export const readUnconverted = prepared<Record<string, never>, { before: string }>(sql`
  select cursor::json ->> 'unconverted_before' as before from waybill_migration_steps
  where name = ${HISTORY_STEP} and finished_at is null`)({});

export function stillConverting(): Problem {
  return new Problem(
    503,
    CODE,
    "Waybill was upgraded, and is still converting this part of the history. Nothing was changed. Try again later.",
    { retry_after_seconds: 10 },
  );
}

/** For work in the background, which comes back later. */
export function unlessConverting<Result>(work: Promise<Result>): Promise<Result | "converting"> {
  return work.catch((error: unknown) => {
    if (error instanceof Problem && error.code === CODE) return "converting";
    throw error;
  });
}

const lastSeen = perApp((): { progress?: StepProgress | null; atMs: number } => ({ atMs: 0 }));

/** Null once all is converted, and from then on it costs no query. */
export async function conversionProgress(app: App): Promise<StepProgress | null> {
  const seen = lastSeen(app);
  if (seen.progress === null || (seen.progress && performance.now() - seen.atMs < PROGRESS_KEPT_MS))
    return seen.progress;
  seen.progress = (await unfinishedSteps(app.db)).find(({ name }) => name === HISTORY_STEP) ?? null;
  seen.atMs = performance.now();
  return seen.progress;
}
