import type { Log } from "./log.ts";

export type Job = {
  name: string;
  /** The pause between runs. It is read after each run, so it may be a getter. */
  everyMs: number;
  /** Does one bounded piece of work. `true` means that more is waiting, so it runs again at once. */
  run(): Promise<boolean>;
};

export type Stoppable = { stop(): Promise<void> };

export type RunningJob = Stoppable & {
  /** Runs the job now, or again as soon as the present run ends. */
  wake(): void;
};

/**
 * Runs a job now and then at its interval, never twice at once. A series of failures is logged once.
 * A run is skipped while `onlyIf` returns false.
 */
export function startJob(job: Job, log: Log, { onlyIf = (): boolean => true } = {}): RunningJob {
  let stopped = false;
  let failing = false;
  let woken = false;
  /** Unset during a run. */
  let timer: Timer | undefined;

  function runAfter(delayMs: number): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      running = runOnce();
    }, delayMs);
  }

  async function runOnce(): Promise<void> {
    timer = undefined;
    woken = false;
    let more = false;
    try {
      if (onlyIf()) {
        more = await job.run();
        if (failing) log.info({ job: job.name }, "job works again");
        failing = false;
      }
    } catch (err) {
      if (!failing) log.warn({ err, job: job.name }, "job failed");
      failing = true;
    }
    if (!stopped) runAfter(more || woken ? 0 : job.everyMs);
  }

  let running = runOnce();
  return {
    wake(): void {
      if (timer && !woken && !stopped) runAfter(0);
      woken = true;
    },
    stop(): Promise<void> {
      stopped = true;
      clearTimeout(timer);
      return running;
    },
  };
}
