import { sql } from "drizzle-orm";
import type { App } from "../db/app.ts";
import { NOW_MS } from "../db/connection.ts";
import { prepared } from "../db/statement.ts";
import { POLL_MS } from "../deliveries/ledger.ts";
import type { Job } from "../platform/jobs.ts";

/** Which workspaces this process should look at, and when, by its own clock. The order of entry is their turn. */
export type Agenda = {
  note(workspaceId: string, delayMs: number): void;
  takeDue(most: number): string[];
  nextInMs(): number;
};

export function createAgenda(): Agenda {
  const times = new Map<string, number>();
  return {
    note(workspaceId: string, delayMs: number): void {
      times.set(workspaceId, Math.min(times.get(workspaceId) ?? Infinity, performance.now() + delayMs));
    },
    takeDue(most: number): string[] {
      const now = performance.now();
      const due: string[] = [];
      for (const [workspaceId, at] of times) {
        if (due.length >= most) break;
        if (at > now) continue;
        due.push(workspaceId);
        times.delete(workspaceId);
      }
      return due;
    },
    nextInMs(): number {
      let next = Infinity;
      for (const at of times.values()) next = Math.min(next, at);
      return next - performance.now();
    },
  };
}

const readSoonReady = prepared<Record<string, never>, { workspace_id: string; delay_ms: number }>(sql`
  with clock as materialized (select ${NOW_MS} as now_ms)
  select workspace_id, min(ready_ms) - (select now_ms from clock) as delay_ms from lanes
  where scheduled and ready_ms <= (select now_ms from clock) + ${sql.raw(String(POLL_MS))}
  group by workspace_id
  having (select deleted_at is null from workspace_state s where s.workspace_id = lanes.workspace_id)`)({});

/** Finds what other processes have queued, and what has fallen due by itself. */
export function pollJob(app: App): Job {
  return {
    name: "poll",
    everyMs: POLL_MS,
    async run(): Promise<boolean> {
      for (const row of await readSoonReady(app.db.$client)) app.wake(row.workspace_id, row.delay_ms);
      return false;
    },
  };
}
