import type { App } from "../../app.ts";
import { progressReporter, runBatch, unfinishedSteps } from "../../db/migrations/progress.ts";
import { transaction } from "../../db/transaction.ts";
import type { Job } from "../../platform/jobs.ts";
import type { UpgradeStep } from "./steps.ts";

/** Runs the background steps in their order. Every process offers to, and one at a time has a batch. */
export function backgroundStepsJob(app: App, steps: UpgradeStep[]): Job {
  const { db, settings, log } = app;
  const environment = { settings, log, keyring: async () => app.keyring };
  const show = progressReporter((message) => log.info(message));
  let isComplete = false;
  return {
    name: "data steps",
    everyMs: 2000,
    async run(): Promise<boolean> {
      if (isComplete) return false;
      const [next] = await unfinishedSteps(db);
      // A step that this program does not know belongs to a later version, whose processes will run it.
      const step = steps.find(({ name }) => name === next?.name);
      isComplete = !step;
      const progress = step && (await transaction(db, (tx) => runBatch(step, { ...environment, tx })));
      if (progress) show(progress);
      return Boolean(progress);
    },
  };
}
