import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const FAST = { concurrency: 1, rate_per_second: 100_000 };
/** The longest timeout, so that a request which a test holds outlasts the test's other steps. */
const PATIENT = { timeout_seconds: 30 };
export const AT_ONCE = { backoff_seconds: 0, jitter_seconds: 0 };

export const withRetryAfter = (status, wait) => new Response(null, { status, headers: { "retry-after": wait } });

/** A receiver with its destination, and what the database holds about them. */
async function addTarget(wb, ws, { respond, certificate, url, ...fields }) {
  const receiver = startReceiver({ respond, tls: certificate });
  const defaults = { url: url?.(receiver) ?? receiver.url, event_types: ["order.*"], limits: FAST };
  const retry = { ...PATIENT, ...fields.retry };
  const { id, secret } = await ws.createDestination(receiver, { ...defaults, ...fields, retry });
  const path = `/v1/destinations/${id}`;
  const lane = async () => (await wb.sql`select * from lanes where destination_id = ${id}`)[0];

  /** Oldest first, each with its finished attempts. */
  const deliveries = async () => [
    ...(await wb.sql`
      select d.id, status, terminal_reason, error_category, event_type, coalesce((
        select json_agg(a order by number) from attempts a where a.workspace_id = d.workspace_id and a.delivery_id = d.id
      ), '[]') as attempts
      from deliveries d where destination_id = ${id} order by d.id`),
  ];
  const attempts = async () => (await deliveries()).flatMap((delivery) => delivery.attempts);

  return {
    receiver,
    id,
    secret,
    path,
    lane,
    deliveries,
    attempts,
    afterAttempts: (count) => until(() => attempts().then((all) => all.length >= count && all)),
    /** The deliveries, once none is left in the queue. */
    drained: () => until(async () => !(await lane())?.backlog).then(deliveries),
    tripped: () => until(async () => (await lane()).breaker_until_ms),
    /** Requests that have been claimed, whether or not they have arrived or ended. One statement, so one snapshot. */
    async started() {
      const [{ count }] = await wb.sql`
        select (select sum(attempt_count) from deliveries where destination_id = ${id})::int
          + (select count(lease_id) from queue where destination_id = ${id})::int as count`;
      return count;
    },
  };
}

/** A server with one workspace and one destination, which takes `order.*`. Other options are the destination's. */
export async function startScene({ env, resolve, workspaceLimits, ...destination } = {}) {
  const wb = await startWaybill({ env, resolve });
  const ws = await wb.createWorkspace({ limits: { rate_per_second: 100_000, ...workspaceLimits } });
  const targets = [];
  const others = [];
  let published = 0;
  let witness = null;

  async function add(fields = {}, workspace = ws) {
    targets.push(await addTarget(wb, workspace, fields));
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
      await witness.drained();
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

/** How many deliveries ended each way, such as `{delivered: 9, attempt_limit: 1}`. */
export function endings(deliveries) {
  const groups = Map.groupBy(deliveries, (delivery) => delivery.terminal_reason ?? delivery.status);
  return Object.fromEntries([...groups].map(([ending, group]) => [ending, group.length]));
}

/** From the start of an attempt to the next one that it planned. */
export const plannedWait = (attempt) => Date.parse(attempt.next_attempt_at) - Date.parse(attempt.started_at);
