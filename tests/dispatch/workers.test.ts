import { expect, test } from "bun:test";
import { serveWaybill } from "../support/process.ts";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, FAST, MINUTE, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";
import { testEnv } from "../support/waybill.ts";

const NO_WORKER = { WAYBILL_ROLES: "web" };
const LEASE_OVER = MINUTE + 1000;

const workerProcess = ({ wb }, env) => serveWaybill({ ...testEnv(wb.database.url), WAYBILL_ROLES: "worker", ...env });

/** The least time between two starts, leaving out the first `skip` of them. */
function shortestGap(attempts, skip = 0) {
  const starts = attempts
    .map(({ started_at }) => Date.parse(started_at))
    .sort()
    .slice(skip);
  return Math.min(...starts.slice(1).map((start, at) => start - starts[at]));
}

/** Holds a lock while `work` runs. */
function whileLocked({ wb }, lock, work) {
  return wb.sql.begin(async (tx) => {
    await tx.unsafe(lock);
    return work();
  });
}

test("three worker processes keep to the default limits together", async () => {
  await using scene = await startScene({ env: NO_WORKER, respond: hang, limits: {} });
  const targets = [scene];
  for (let more = 0; more < 11; more++) targets.push(await scene.add({ respond: hang, limits: {} }));
  await using workers = new AsyncDisposableStack();
  for (const worker of await Promise.all([1, 2, 3].map(() => workerProcess(scene)))) workers.use(worker);

  await scene.publish(12);
  const arrived = () => targets.reduce((sum, { receiver }) => sum + receiver.requests.length, 0);
  await until(() => arrived() >= 8);
  let active = 0;
  let peak = 0;
  for (const { receiver } of targets) {
    const held = receiver.requests.map(({ released }) => released.then(() => active--));
    active += held.length;
    receiver.respondWith(async () => {
      peak = Math.max(peak, ++active);
      // A receiver that takes some time is what lets requests overlap.
      await Bun.sleep(70);
      active--;
      return 200;
    });
  }
  expect(active).toBe(8);
  for (const { receiver } of targets) receiver.release();

  for (const target of targets) {
    expect(endings(await target.drained())).toEqual({ delivered: 12 });
    expect([target.receiver.requests.length, target.receiver.peakConcurrency]).toEqual([12, 1]);
    expect(shortestGap(await target.attempts())).toBeGreaterThanOrEqual(100);
  }
  expect(peak).toBeLessThanOrEqual(8);
});

test("a workspace's rate holds over its destinations, and a raised rate applies at once", async () => {
  await using scene = await startScene({ workspaceLimits: { rate_per_second: 0.01 } });
  const other = await scene.add({ limits: { rate_per_second: 0.001 } });
  await scene.publish(4);
  await until(async () => (await scene.started()) + (await other.started()) > 0);
  await scene.wb.operator.patch(`/v1/workspaces/${scene.ws.id}`, { limits: { rate_per_second: 19 } });
  await other.afterAttempts(1);
  await scene.ws.patch(other.path, { limits: FAST });

  const deliveries = [...(await scene.drained()), ...(await other.drained())];
  expect(
    shortestGap(
      deliveries.flatMap(({ attempts }) => attempts),
      1,
    ),
  ).toBeGreaterThanOrEqual(52);
});

test("5,000 deliveries to a hanging receiver hold up no other", async () => {
  await using scene = await startScene({ respond: hang });
  const healthy = await scene.add({ event_types: ["user.*"] });
  for (let thousands = 0; thousands < 5; thousands++) await scene.publish(1000);
  await scene.publish(1, "user.joined");
  expect(endings(await healthy.drained())).toEqual({ delivered: 1 });
  expect(await scene.started()).toBe(1);
});

test("a process can have more than 256 requests in flight", async () => {
  const wide = { respond: hang, limits: { ...FAST, concurrency: 150 } };
  await using scene = await startScene({ env: NO_WORKER, workspaceLimits: { concurrency: 150 }, ...wide });
  const neighbour = await scene.wb.createWorkspace({ limits: { concurrency: 150, rate_per_second: 100_000 } });
  const other = await scene.add(wide, neighbour);
  await scene.publish(150);
  await neighbour.post("/v1/events", { events: Array(150).fill({ type: "order.paid", payload: {} }) });
  await using worker = await workerProcess(scene, { WAYBILL_CONCURRENCY: "300" });
  await Promise.all([scene.receiver.waitFor(150), other.receiver.waitFor(150)]);
  expect(scene.receiver.peakConcurrency + other.receiver.peakConcurrency).toBe(300);
  await worker.stop("SIGKILL");
});

const KILLS = {
  // The claim commits, and the worker waits for the envelope.
  before: (scene) =>
    whileLocked(scene, "lock table payloads", async () => {
      const worker = await workerProcess(scene);
      await until(scene.started);
      await worker.stop("SIGKILL");
    }),
  async during(scene) {
    const worker = await workerProcess(scene);
    await scene.receiver.waitFor(1);
    await worker.stop("SIGKILL");
  },
  // The worker has its 200, and waits to record it.
  async after(scene) {
    const worker = await workerProcess(scene);
    await scene.receiver.waitFor(1);
    await whileLocked(scene, "select from workspace_state for update", async () => {
      scene.receiver.release(200);
      await until(
        async () =>
          (
            await scene.wb.sql`select from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock'`
          ).length,
      );
      await worker.stop("SIGKILL");
    });
  },
};

test.each(Object.keys(KILLS))(
  "a worker killed %s its request leaves an unknown attempt, then a second",
  async (when) => {
    await using scene = await startScene({ env: NO_WORKER, respond: hang, breaker: { failures: 1 } });
    const [eventId] = await scene.publish();
    await KILLS[when](scene);
    scene.receiver.respondWith(() => 200);
    await scene.addWorker();
    await scene.wb.advanceClock(LEASE_OVER);

    const [delivery] = await scene.drained();
    expect(delivery.attempts).toMatchObject([
      { number: 1, outcome: "unknown", error_category: "lease_expired", http_status: null },
      { number: 2, outcome: "delivered" },
    ]);
    const ids = { "x-struct-event-id": eventId, "x-struct-delivery-id": delivery.id };
    expect(scene.receiver.requests.map(({ headers }) => headers)).toMatchObject(
      (when === "before" ? ["2"] : ["1", "2"]).map((attempt) => ({ ...ids, "x-struct-attempt": attempt })),
    );
  },
);

test("a read of the envelope that fails costs no attempt", async () => {
  await using scene = await startScene({ env: NO_WORKER, retry: { timeout_seconds: 8, max_attempts: 1 } });
  await scene.publish();
  await whileLocked(scene, "lock table payloads", async () => {
    await scene.addWorker();
    const endReader = () => scene.wb.sql`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and wait_event_type = 'Lock' and query like '%select envelope from payloads%'`;
    await until(async () => (await endReader()).length);
  });
  expect(await scene.drained()).toMatchObject([{ attempts: [{ number: 1, outcome: "delivered" }] }]);
});

test("a late result changes nothing, and an unknown attempt spends the budget", async () => {
  await using scene = await startScene({ env: NO_WORKER, respond: hang, retry: { max_attempts: 2 } });
  const slow = await scene.addWorker();
  await scene.publish();
  await scene.receiver.waitFor(1);
  scene.receiver.respondWith(() => 500);
  await scene.wb.advanceClock(LEASE_OVER);
  const before = await scene.drained();
  scene.receiver.release(200);
  await slow.stop();

  expect(await scene.deliveries()).toEqual(before);
  expect(before).toMatchObject([
    { terminal_reason: "attempt_limit", attempts: [{ outcome: "unknown" }, { outcome: "retry" }] },
  ]);
});

test("results that race their leases' end leave each attempt one outcome", async () => {
  const gates = [];
  const respond = ({ headers }) =>
    headers["x-struct-attempt"] === "1" ? new Promise((resolve) => gates.push(resolve)) : 200;
  const limits = { ...FAST, concurrency: 40 };
  await using scene = await startScene({ respond, limits, retry: AT_ONCE, workspaceLimits: { concurrency: 40 } });
  await scene.addWorker();
  await scene.publish(40);
  await scene.receiver.waitFor(40);
  let moved = null;
  for (const [at, answer] of gates.entries()) {
    if (at === 15) moved = scene.wb.advanceClock(LEASE_OVER);
    answer(200);
    await scene.ws.get(scene.path);
  }
  await moved;

  for (const { status, attempts } of await scene.drained()) {
    expect(status).toBe("delivered");
    expect(attempts.map(({ outcome }) => outcome).join()).toMatch(/^(unknown,){0,2}delivered$/);
  }
  expect(await scene.ws.get("/v1/overview")).toMatchObject({ backlog: { total: 0 }, in_flight: 0 });
});
