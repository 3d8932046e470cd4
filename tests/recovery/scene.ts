import { afterAll, beforeAll } from "bun:test";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

export const DAY_MS = 86_400_000;

const LOCK_NOT_AVAILABLE = "55P03";

export const ROOMY = { concurrency: 32, rate_per_second: 100_000 };

/** A destination whose first failure is a dead letter, with its limits and its breaker out of the way. */
export const UNGUARDED = {
  retry: { max_attempts: 1 },
  limits: { ...ROOMY, concurrency: 8 },
  breaker: { failures: 10_000 },
};

/** One server for a whole file, whose tests each take a workspace of their own. */
export function sharedWaybill(options = {}) {
  const waybill = {};
  beforeAll(async () => {
    Object.assign(waybill, await startWaybill(options));
    await until(() => waybill.count("heartbeats"));
  });
  afterAll(() => waybill.dispose());
  return waybill;
}

/** Warnings and errors, but for a shared turn that gave up on a lock: any pause of a second causes that, and it goes again. */
export function troublesOf(...servers) {
  const gaveWay = ({ msg, err }) => err?.code === LOCK_NOT_AVAILABLE && /^a (dispatch round|group) /.test(msg);
  return servers.flatMap(({ logs }) => logs).filter((line) => line.level !== "info" && !gaveWay(line));
}

export function withRecovery(workspace) {
  const search = async (filter = {}) =>
    (await workspace.get(`/v1/deliveries?${new URLSearchParams({ limit: 1000, ...filter })}`)).data;
  const trace = (id) => workspace.get(`/v1/deliveries/${id}`);
  const confirmed = (fields) => ({ request_id: crypto.randomUUID(), confirm_duplicates: true, ...fields });
  return {
    ...workspace,
    search,
    trace,
    /** Waits until the search finds so many, and gives their IDs, oldest first. */
    settled: (filter, count = 1) =>
      until(async () => {
        const found = await search(filter);
        return found.length === count && found.map(({ id }) => id).reverse();
      }),
    traceWhen: (id, test) =>
      until(async () => {
        const found = await trace(id);
        return test(found) && found;
      }),
    async publishMany(count, payloadOf = (n) => ({ n })) {
      for (let start = 0; start < count; start += 1000) {
        const length = Math.min(1000, count - start);
        const events = Array.from({ length }, (_, n) => ({ type: "order.paid", payload: payloadOf(start + n) }));
        await workspace.post("/v1/events", { events });
      }
    },
    recover: (action, delivery_ids, fields = {}) =>
      workspace.call("POST", "/v1/recoveries", confirmed({ action, delivery_ids, ...fields })),
    preview: (body) => workspace.post("/v1/recoveries/preview", body),
    sweep: (filter = {}, fields = {}) => workspace.post("/v1/sweeps", confirmed({ filter, ...fields })),
    sweepWhen: (id, test = (sweep) => sweep.status === "completed") =>
      until(async () => {
        const sweep = await workspace.get(`/v1/sweeps/${id}`);
        return test(sweep) && sweep;
      }),
  };
}

/** A workspace with one destination, whose receiver gives this status. Use it with `await using`. */
export async function openScene(waybill, { status = 500, respond = () => status, destination = {}, limits = {} } = {}) {
  const receiver = startReceiver({ respond });
  const workspace = withRecovery(await waybill.createWorkspace({ limits: { ...ROOMY, ...limits } }));
  // The longest timeout, so that a request which a test holds outlasts the test's other steps.
  const retry = { timeout_seconds: 30, ...(destination.retry ?? UNGUARDED.retry) };
  const { id, secret } = await workspace.createDestination(receiver, { ...UNGUARDED, ...destination, retry });
  const path = `/v1/destinations/${id}`;
  return {
    ...workspace,
    receiver,
    destination: { id, secret, path },
    health: () => workspace.get(`${path}/health`),
    pause: () => workspace.post(`${path}/pause`),
    resume: () => workspace.post(`${path}/resume`),
    repair: () => receiver.respondWith(() => 200),
    /** Publishes events, and gives their deliveries' IDs once all of the workspace's failures are these. */
    async fail(count = 1, payloadOf = undefined) {
      await workspace.publishMany(count, payloadOf);
      return workspace.settled({ status: "failed" }, count);
    },
    async [Symbol.asyncDispose]() {
      // The server may outlive the scene, and a later test's receiver may be given this one's port.
      await workspace.call("POST", `${path}/pause`);
      await receiver.close();
    },
  };
}

export const obstaclesOf = ({ obstacles }) => obstacles.map(({ delivery_id, code }) => [delivery_id, code]);
