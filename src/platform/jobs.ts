import type { Log } from "./log.ts";

export type Job = {
  name: string;
  everyMs: number;
  /** Does one bounded piece of work. `true` means that more is waiting, so it runs again at once. */
  run(): Promise<boolean>;
};

export type Stoppable = { stop(): Promise<void> };

/** Runs a job now and then at its interval, never twice at once. A run of failures is logged once. */
export function startJob(job: Job, log: Log): Stoppable {
  let stopped = false;
  let failing = false;
  let timer: Timer | undefined;

  async function turn(): Promise<void> {
    let more = false;
    try {
      more = await job.run();
      if (failing) log.info({ job: job.name }, "job works again");
      failing = false;
    } catch (err) {
      if (!failing) log.warn({ err, job: job.name }, "job failed");
      failing = true;
    }
    if (stopped) return;
    timer = setTimeout(
      () => {
        running = turn();
      },
      more ? 0 : job.everyMs,
    );
  }

  let running = turn();
  return {
    stop(): Promise<void> {
      stopped = true;
      clearTimeout(timer);
      return running;
    },
  };
}
