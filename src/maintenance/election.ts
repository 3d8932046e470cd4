import { eq, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { prepared } from "../db/statement.ts";
import { leader } from "../db/tables/shared/leader.ts";
import { type Stoppable, startJob } from "../platform/jobs.ts";

export type Election = Stoppable & { isLeader(): boolean };

const RENEW_EVERY_MS = 1000;
/** A lease that has not been renewed for this long is free. Each process measures that by its own monotonic clock. */
const LEASE_MS = 4000;

// The second SELECT sees the row as it was before the statement, which is all that a loser needs.
const contend = prepared<{ processId: string; lapsed: number }, { won: boolean; renewals: number }>(sql`
  with taken as (
    insert into leader (process_id) values (${sql.placeholder("processId")})
    on conflict (id) do update set process_id = excluded.process_id, renewals = leader.renewals + 1
    where leader.process_id is null or leader.process_id = excluded.process_id
      or leader.renewals = ${sql.placeholder("lapsed")}
    returning 1)
  select exists (select from taken) as won, (select renewals::float8 from leader) as renewals`);

/**
 * Elects one process by a lease row. A leader that was frozen may finish a step beside its successor, so the election
 * only saves work: whatever the leader does must be safe when two processes do it.
 */
export function startElection(app: App, onElected: () => void): Election {
  const processId = crypto.randomUUID();
  let leadsUntilMs = 0;
  let seen = { renewals: -1, sinceMs: 0 };
  const isLeader = (): boolean => performance.now() < leadsUntilMs;

  async function run(): Promise<boolean> {
    const startMs = performance.now();
    const lapsed = startMs - seen.sinceMs >= LEASE_MS ? seen.renewals : -1;
    const [result] = await contend({ processId, lapsed })(app.db.$client);
    if (result && result.renewals !== seen.renewals) seen = { renewals: result.renewals, sinceMs: performance.now() };
    const wasLeader = isLeader();
    leadsUntilMs = result?.won ? startMs + LEASE_MS : 0;
    app.metrics.leader.set(Number(isLeader()));
    if (isLeader() && !wasLeader) onElected();
    return false;
  }

  const job = startJob({ name: "election", everyMs: RENEW_EVERY_MS, run }, app.log);
  app.signals.subscribe("election", {
    onSignal(): boolean {
      job.wake();
      return false;
    },
    onMissed: job.wake,
  });

  return {
    isLeader,
    async stop(): Promise<void> {
      await job.stop();
      if (leadsUntilMs === 0) return;
      leadsUntilMs = 0;
      await app.db
        .update(leader)
        .set({ process_id: null })
        .where(eq(leader.process_id, processId))
        .catch((err: unknown) => app.log.warn({ err }, "the leader's lease could not be given up"));
      app.signals.send("election");
    },
  };
}
