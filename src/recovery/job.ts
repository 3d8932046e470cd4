import { and, eq, getTableColumns, isNull, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { workspaceState } from "../db/tables/cell/live.ts";
import { backfills, erasures, sweeps } from "../db/tables/cell/recovery.ts";
import { unlessConverting } from "../history/conversion.ts";
import type { Job } from "../platform/jobs.ts";
import { stepBackfill } from "./backfill/step.ts";
import { stepErasure } from "./erasure/step.ts";
import { stepSweep } from "./sweeper.ts";

/** `step` resolves with whether the task can go on at once. */
type Task = { id: string; step(): Promise<boolean> };

/** How soon a task that has to wait is tried again. */
const EVERY_MS = 250;
/** A new task sends a signal, so this poll only makes up for a lost one. */
const IDLE_EVERY_MS = 2000;

async function runningIn<Table extends typeof sweeps | typeof backfills | typeof erasures>(
  app: App,
  table: Table,
  step: (app: App, row: Table["$inferSelect"]) => Promise<boolean>,
): Promise<Task[]> {
  const from = table as typeof sweeps;
  const rows = await app.db
    .select(getTableColumns(from))
    .from(from)
    .innerJoin(workspaceState, eq(workspaceState.workspace_id, from.workspace_id))
    .where(and(sql`${from.status} = 'running'`, isNull(workspaceState.deleted_at)))
    .orderBy(from.id);
  return rows.map((row) => ({ id: row.id, step: () => step(app, row as Table["$inferSelect"]) }));
}

/** Gives every running sweep, backfill and erasure one step in each run. */
export function recoveryJob(app: App): Job {
  let anyRunning = false;
  /** Tasks that can't go on. They are left out of the runs that follow at once for the sake of the others. */
  let resting = { ids: new Set<string>(), since: 0 };
  return {
    name: "sweeps",
    get everyMs(): number {
      return anyRunning ? EVERY_MS : IDLE_EVERY_MS;
    },
    async run(): Promise<boolean> {
      if (performance.now() - resting.since >= EVERY_MS) resting = { ids: new Set(), since: performance.now() };
      const running = [
        ...(await runningIn(app, sweeps, stepSweep)),
        ...(await runningIn(app, backfills, stepBackfill)),
        ...(await runningIn(app, erasures, stepErasure)),
      ];
      anyRunning = running.length > 0;
      let more = false;
      for (const { id, step } of running.filter((task) => !resting.ids.has(task.id))) {
        const goesOn = await unlessConverting(step()).catch((err: unknown) =>
          app.log.warn({ err, id }, "a step of a sweep, backfill or erasure failed"),
        );
        if (goesOn === true) more = true;
        else resting.ids.add(id);
      }
      return more;
    },
  };
}
