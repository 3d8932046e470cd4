import { type App, openApp } from "../app.ts";
import type { Report } from "../db/migrations/progress.ts";
import { DATA_STEPS } from "../maintenance/upgrade/steps.ts";
import { readSettings } from "../platform/settings.ts";
import { abortedBy, stopRequested } from "./signals.ts";

/** Runs a one-off command against the database, whether or not a server is using it. */
export async function withApp<Result>(work: (app: App) => Promise<Result>, report?: Report): Promise<Result> {
  // A first Ctrl-C lets the short work finish, so that an embedded database started for it is stopped again.
  const signal = abortedBy(stopRequested());
  const app = await openApp(readSettings(process.env), { steps: DATA_STEPS, attach: true, signal, report });
  try {
    return await work(app);
  } finally {
    await app.close();
  }
}
