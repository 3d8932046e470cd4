import { Logger, run, runMigrations } from "graphile-worker";
import { buildRequest } from "../../../src/transports/http/request.ts";
import { SECRET } from "../../support/numbered.ts";
import { serveParent } from "../child.ts";
import { clockMs } from "../system.ts";

const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
const TUNED = {
  concurrentJobs: 256,
  maxPoolSize: 16,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};

let runner = null;

async function deliver({ url, ...member }, { job }) {
  const request = buildRequest(
    {
      events: [{ ...member, attempt: job.attempts }],
      rendering: "json",
      listForm: false,
      secrets: { current: SECRET, previous: null },
      auth: null,
    },
    Date.now(),
  );
  const response = await fetch(url, { method: "POST", ...request });
  if (!response.ok) throw new Error(`The receiver answered ${response.status}.`);
}

serveParent({
  migrate: (connectionString) => runMigrations({ connectionString, logger }),
  async start(connectionString, tuned) {
    const preset = { worker: { connectionString, logger, ...(tuned && TUNED) } };
    runner = await run({ taskList: { deliver }, noHandleSignals: true, preset });
  },
  /** Adds the jobs at a steady rate, and gives the time at which each `addJob` was called. */
  async addPaced(jobs, perSecond) {
    const startMs = clockMs();
    const times = [];
    const adding = [];
    for (const job of jobs) {
      await Bun.sleep(Math.max(0, startMs + (times.length * 1000) / perSecond - clockMs()));
      times.push(clockMs());
      adding.push(runner.addJob("deliver", job));
    }
    await Promise.all(adding);
    return times;
  },
});
