import { type App, openApp } from "../app.ts";
import { readSettings } from "../platform/settings.ts";
import { stopRequested } from "./signals.ts";

/** Runs a one-off command against the database, whether or not a server is using it. */
export async function withApp<Result>(work: (app: App) => Promise<Result>): Promise<Result> {
  // A first Ctrl-C lets the short work finish, so that an embedded database started for it is stopped again.
  void stopRequested();
  const app = await openApp(readSettings(process.env), { attach: true });
  try {
    return await work(app);
  } finally {
    await app.close();
  }
}
