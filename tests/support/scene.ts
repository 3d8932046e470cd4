import { deliveriesOf } from "./history.ts";
import { startReceiver } from "./receiver.ts";
import { until } from "./until.ts";
import { startWaybill } from "./waybill.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const FAST = { concurrency: 1, rate_per_second: 100_000 };
/** The longest timeout, so that a request which a test holds outlasts the test's other steps. */
const PATIENT = { timeout_seconds: 30 };
/** Tests poll the API faster than its default rate limit allows. */
export const POLLED = { WAYBILL_API_RATE_PER_SECOND: "1000000" };
export const AT_ONCE = { backoff_seconds: 0, jitter_seconds: 0 };

export const withRetryAfter = (status, wait) => new Response(null, { status, headers: { "retry-after": wait } });

/** Each trace is a request of its own, so longer lists of deliveries come without their attempts. */
const MOST_TRACED = 50;

/** What the API says about one destination. */
export function watchDestination(ws, id) {
  const path = `/v1/destinations/${id}`;
  const health = () => ws.get(`${path}/health`);

  /** Oldest first. */
  const summaries = async () => (await deliveriesOf(ws, { destination_id: id })).reverse();

  async function withAttempts(summary) {
    if (summary.attempt_count === 0) return { ...summary, attempts: [] };
    const { attempts, ...trace } = await ws.get(`/v1/deliveries/${summary.id}`);
    return { ...trace, attempts: attempts.filter(({ outcome }) => outcome !== "running") };
  }

  async function deliveries() {
    const all = await summaries();
    return all.length > MOST_TRACED ? all : Array.fromAsync(all, withAttempts);
  }

  const attempts = async () => (await Array.fromAsync(await summaries(), withAttempts)).flatMap((one) => one.attempts);
  const sum = async (count) => (await summaries()).reduce((total, summary) => total + count(summary), 0);
  const finished = () => sum(({ attempt_count, status }) => attempt_count - Number(status === "delivering"));

  /** A removed destination has no health. */
  async function isEmpty() {
    const { status, body } = await ws.call("GET", `${path}/health`);
    return status === 404 ? (await summaries()).every(({ finished_at }) => finished_at) : body.backlog === 0;
  }

  return {
    id,
    path,
    health,
    summaries,
    /** Oldest first. Up to `MOST_TRACED` come with their finished attempts. */
    deliveries,
    attempts,
    afterAttempts: (count) => until(async () => (await finished()) >= count).then(attempts),
    isEmpty,
    /** The deliveries, once none is left in the queue. */
    drained: () => until(isEmpty).then(deliveries),
    /** When the next probe may go, once the breaker is open. */
    tripped: () => until(async () => Date.parse((await health()).breaker.until)),
    /** Attempts that have been claimed, whether or not their requests have arrived or ended. */
    started: () => sum(({ attempt_count }) => attempt_count),
  };
}

/** A receiver with its destination. */
async function addTarget(ws, { respond, certificate, url, ...fields }) {
  const receiver = startReceiver({ respond, tls: certificate });
  const defaults = { url: url?.(receiver) ?? receiver.url, event_types: ["order.*"], limits: FAST };
  const retry = { ...PATIENT, ...fields.retry };
  const { id, secret } = await ws.createDestination(receiver, { ...defaults, ...fields, retry });
  return { receiver, secret, ...watchDestination(ws, id) };
}

/** A server with one workspace and one destination, which takes `order.*`. Other options are the destination's. */
export async function startScene({ env, resolve, workspaceLimits, ...destination } = {}) {
  const wb = await startWaybill({ env: { ...POLLED, ...env }, resolve });
  const ws = await wb.createWorkspace({ limits: { rate_per_second: 100_000, ...workspaceLimits } });
  const targets = [];
  const others = [];
  let published = 0;
  let witness = null;

  async function add(fields = {}, workspace = ws) {
    targets.push(await addTarget(workspace, fields));
    return targets.at(-1);
  }

  return {
    ...(await add(destination)),
    wb,
    ws,
    add,
    /** Publishes events whose payloads are `{n}`, numbered on from 1. */
    async publish(count = 1, type = "order.paid") {
      const events = Array.from({ length: count }, () => ({ type, payload: { n: ++published } }));
      return (await ws.post("/v1/events", { events })).ids;
    },
    /** Another worker on the same database, in this process. */
    async addWorker() {
      others.push(await startWaybill({ database: wb.database, env: { WAYBILL_ROLES: "worker" } }));
      return others.at(-1);
    },
    /** Sends an event to another destination. The claim that takes it also takes all else that may go. */
    async dispatcherHasLooked() {
      witness ??= await add({ event_types: ["witness.seen"] });
      await ws.publish({}, { type: "witness.seen" });
      await until(witness.isEmpty);
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([
        ...targets.map(({ receiver }) => receiver.close()),
        ...others.map((other) => other.dispose()),
      ]);
      await wb.dispose();
    },
  };
}

/** How many deliveries ended each way, such as `{delivered: 9, attempt_limit: 1}`. One in flight is `pending`. */
export function endings(deliveries) {
  const groups = Map.groupBy(deliveries, (one) => one.terminal_reason ?? (one.finished_at ? one.status : "pending"));
  return Object.fromEntries([...groups].map(([ending, group]) => [ending, group.length]));
}

/** From the start of an attempt to the next one that it planned. */
export const plannedWait = (attempt) => Date.parse(attempt.next_attempt_at) - Date.parse(attempt.started_at);
