import { Command } from "commander";
import type { App } from "../app.ts";
import { describeProgress, unfinishedSteps } from "../db/migrations/progress.ts";
import { withApp } from "./with-app.ts";

async function showState({ db }: App): Promise<void> {
  const steps = await unfinishedSteps(db);
  console.log(steps.length === 0 ? "The database is up to date." : "Waybill can start, and will go on with these:");
  for (const step of steps) console.log(`  ${describeProgress(step)}`);
}

export function migrateCommand(): Command {
  return new Command("migrate")
    .description("apply the database migrations, check the master key, and exit")
    .action(() => withApp(showState, console.log));
}
