import { Logger, run, runMigrations } from "graphile-worker";
import { createAddressGuard } from "../../../src/destinations/address-guard.ts";
import { buildRequest } from "../../../src/transports/http/request.ts";
import { createSender } from "../../../src/transports/http/send.ts";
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

const sender = createSender({ guard: createAddressGuard(["127.0.0.0/8"]), maxConnections: 1024 });

/** Each posts a request and gives the status of the answer. */
const CLIENTS = {
  fetch: async (url, request) => (await fetch(url, { method: "POST", ...request })).status,
  waybill: async (url, request, events) =>
    (await sender.send({ url, tls: null, timeoutMs: 10_000, events, ...request })).http_status,
};

async function deliver(post, { url, ...member }, { job }) {
  const events = [{ ...member, attempt: job.attempts }];
  const request = buildRequest(
    {
      events,
      rendering: "json",
      listForm: false,
      secrets: { current: SECRET, previous: null },
      auth: null,
    },
    Date.now(),
  );
  const status = await post(url, request, events);
  if (status !== 204) throw new Error(`The receiver answered ${status}.`);
}

serveParent({
  migrate: (connectionString) => runMigrations({ connectionString, logger }),
  async start(connectionString, { tuned = false, client = "fetch" } = {}) {
    const preset = { worker: { connectionString, logger, ...(tuned && TUNED) } };
    runner = await run({ taskList: { deliver: deliver.bind(null, CLIENTS[client]) }, noHandleSignals: true, preset });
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
