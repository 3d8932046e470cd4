import type { App } from "../app.ts";
import { type Job, type RunningJob, type Stoppable, startJob } from "../platform/jobs.ts";
import { startElection } from "./election.ts";

/** Runs the jobs while this process is the leader. `sweeps` also runs as soon as any process begins a sweep. */
export function startUpkeep(app: App, { sweeps, others }: { sweeps: Job; others: Job[] }): Stoppable {
  const election = startElection(app, () => {
    for (const job of running) job.wake();
  });
  const startAsLeader = (job: Job): RunningJob => startJob(job, app.log, { onlyIf: election.isLeader });
  const sweeper = startAsLeader(sweeps);
  const running = [sweeper, ...others.map(startAsLeader)];
  let stopping = false;

  app.signals.subscribe("sweeps", {
    onSignal(): boolean {
      sweeper.wake();
      return election.isLeader() && !stopping;
    },
    onMissed: sweeper.wake,
  });

  return {
    async stop(): Promise<void> {
      stopping = true;
      await Promise.all([election, ...running].map((part) => part.stop()));
    },
  };
}
