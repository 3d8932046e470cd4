import { expect, test } from "bun:test";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, FAST, HOUR, MINUTE, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const ALERTS = { event_types: ["waybill.alert.*"] };
/** Keeps real time from sending a probe between a test's steps. */
const FIXED_PAUSE = { first_probe_seconds: 300 };
const kinds = ({ accepted }) => accepted.map(({ type }) => type.replace("waybill.alert.", ""));

test("five failures trip the breaker; after a restart two workers send exactly one probe", async () => {
  await using scene = await startScene({
    env: { WAYBILL_ROLES: "web" },
    respond: () => 500,
    retry: AT_ONCE,
    breaker: FIXED_PAUSE,
  });
  const { receiver, wb } = scene;
  const first = await scene.addWorker();
  await scene.publish(20);
  await scene.tripped();
  await first.stop();
  expect(receiver.requests).toHaveLength(5);

  await scene.ws.patch(scene.path, { limits: { ...FAST, concurrency: 4 }, batch: { max_events: 10 } });
  receiver.respondWith(hang);
  await Promise.all([scene.addWorker(), scene.addWorker()]);
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(5);

  await wb.advanceClock(5 * MINUTE);
  const probe = (await receiver.waitFor(6))[5];
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(6);
  expect(probe.events).toMatchObject([{ payload: { n: 6 } }]);
  expect((await scene.ws.get(`${scene.path}/health`)).breaker.state).toBe("half_open");

  receiver.respondWith(() => 200);
  receiver.release();
  expect(endings(await scene.drained())).toEqual({ delivered: 20 });
  expect((await scene.ws.get(`${scene.path}/health`)).breaker.state).toBe("closed");
});

test("a probe whose lease runs out makes way for another, and a failed one opens the breaker again", async () => {
  await using scene = await startScene({
    respond: () => 500,
    breaker: { ...FIXED_PAUSE, failures: 1 },
    retry: AT_ONCE,
  });
  await scene.publish(5);
  const firstUntil = await scene.tripped();
  scene.receiver.respondWith(hang);
  await scene.wb.advanceClock(5 * MINUTE);
  await scene.receiver.waitFor(2);
  scene.receiver.respondWith(() => 500);
  await scene.wb.advanceClock(MINUTE + 1000);

  const attempts = await scene.afterAttempts(3);
  expect(attempts.map(({ outcome }) => outcome)).toEqual(["retry", "unknown", "retry"]);
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(3);
  expect(await scene.tripped()).toBeGreaterThan(firstUntil + 6 * MINUTE);
});

test.each([
  { max_events: 1, failed: 5 },
  { max_events: 10, failed: 0 },
])("a backlog waits while its name resolves to a forbidden address (%j)", async ({ max_events, failed }) => {
  let answer = "::ffff:127.0.0.1";
  await using scene = await startScene({
    resolve: async () => [answer],
    url: ({ port }) => `http://receiver.test:${port}/`,
    batch: { max_events },
    retry: AT_ONCE,
    breaker: { first_probe_seconds: 300 },
  });
  await scene.publish(30);
  await until(() => scene.health().then(({ breaker, backlog }) => breaker.state === "open" || backlog === 0));
  const waiting = { backlog: 30 - failed, dead_letters: failed, breaker: { error_category: "configuration" } };
  expect(await scene.health()).toMatchObject(waiting);
  await scene.wb.advanceClock(300_000);
  await until(async () => (await scene.attempts()).some(({ probe }) => probe));
  expect(await scene.health()).toMatchObject(waiting);
  expect(scene.receiver.requests).toBeEmpty();

  answer = "127.0.0.1";
  await scene.wb.advanceClock(300_000);
  const dead = (await scene.drained()).filter(({ status }) => status === "failed");
  expect(dead).toMatchObject(
    Array(failed).fill({ attempts: [{ outcome: "failed", error_category: "configuration" }] }),
  );
  expect(scene.receiver.accepted).toHaveLength(30 - failed);
});

test("alerts tell other destinations that the breaker opened and closed", async () => {
  await using scene = await startScene({ event_types: ["*", "waybill.alert.*"], respond: () => 503, retry: AT_ONCE });
  const watcher = await scene.add(ALERTS);
  await scene.publish();
  await scene.tripped();
  await scene.wb.advanceClock(5000);
  await watcher.receiver.waitFor(1);
  scene.receiver.respondWith(() => 200);
  await scene.ws.post(`${scene.path}/resume`);

  expect((await scene.drained()).map(({ event_type }) => event_type)).toEqual(["order.paid"]);
  await watcher.drained();
  expect(kinds(watcher.receiver)).toEqual(["breaker_opened", "breaker_closed"]);
  expect(watcher.receiver.accepted[0].payload).toMatchObject({ destination_id: scene.id, http_status: 503 });
});

test("failures are summarised once a minute, and failed alerts raise none", async () => {
  await using scene = await startScene({ respond: () => 400, breaker: { failures: 100 } });
  const watcher = await scene.add(ALERTS);
  const broken = await scene.add({ ...ALERTS, respond: () => 400, breaker: { failures: 2 } });
  await scene.publish(7);
  await scene.drained();
  await watcher.drained();
  expect(watcher.receiver.accepted).toHaveLength(1);

  await scene.wb.advanceClock(MINUTE);
  await broken.tripped();
  await watcher.drained();
  expect(kinds(watcher.receiver)).toEqual(["deliveries_failed", "deliveries_failed"]);
  expect(watcher.receiver.accepted.map(({ payload }) => payload.count)).toEqual([1, 6]);
});

test("a backlog at 80% of the ceiling raises one alert", async () => {
  await using scene = await startScene({ respond: hang, workspaceLimits: { max_pending: 20 } });
  const watcher = await scene.add(ALERTS);
  await scene.publish(15);
  expect(await watcher.deliveries()).toBeEmpty();
  await scene.publish();
  await scene.publish();
  await watcher.drained();
  expect(watcher.receiver.accepted).toMatchObject([{ type: "waybill.alert.backlog_high", payload: { backlog: 16 } }]);
});

test("a busy destination comes through 88 hours of outage with nothing refused and nothing dead", async () => {
  await using scene = await startScene({
    respond: () => 503,
    breaker: FIXED_PAUSE,
    workspaceLimits: { max_pending: 50 },
  });
  const other = await scene.add({ batch: { max_events: 50 } });
  await scene.publish(5);
  await scene.tripped();
  for (let hours = 0; hours < 88; hours += 8) {
    await scene.publish(20);
    await other.drained();
    const probes = (await scene.attempts()).length;
    await scene.wb.advanceClock(8 * HOUR);
    await scene.afterAttempts(probes + 1);
  }
  expect(other.receiver.accepted).toHaveLength(225);
  expect(scene.receiver.requests).toHaveLength(5 + 11);

  scene.receiver.respondWith(({ number, released }) => (number === 20 ? released : 200));
  await scene.wb.advanceClock(5 * MINUTE);
  await scene.receiver.waitFor(20);
  // Still far above the ceiling, and catching up.
  await scene.publish(10);
  scene.receiver.release();
  expect(endings(await scene.drained())).toEqual({ delivered: 235 });
  await other.drained();
  expect((await scene.ws.get("/v1/overview")).backlog).toMatchObject({ total: 0, reserved: 0 });
});

test.each([
  [0, 10],
  [15, 20],
])("with a reserve of %i a paused destination takes %i, and no more is stored", async (outage_reserve, room) => {
  await using scene = await startScene({ workspaceLimits: { max_pending: 10, outage_reserve } });
  await scene.ws.post(`${scene.path}/pause`);
  await scene.publish(room - 1);
  await expect(scene.publish(2)).rejects.toThrow("429");
  await scene.publish(1);
  await expect(scene.publish(1)).rejects.toThrow("429");
  await scene.ws.post(`${scene.path}/resume`);
  expect(endings(await scene.drained())).toEqual({ delivered: room });
});

test("after eight days of outage what expired is recorded as such, and the rest is delivered", async () => {
  await using scene = await startScene({ respond: () => 503, breaker: FIXED_PAUSE });
  await scene.publish(30);
  await scene.tripped();
  await scene.wb.advanceClock(6 * 24 * HOUR);
  await scene.afterAttempts(6);
  const fresh = await scene.publish(4);
  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(2 * 24 * HOUR);
  expect(endings(await scene.drained())).toEqual({ payload_expired: 30, delivered: 4 });
  expect(scene.receiver.accepted.map(({ id }) => id)).toEqual(fresh);
});

test("with auto_recover, what ran out of attempts in an outage goes again when the breaker closes", async () => {
  await using scene = await startScene({
    respond: () => 503,
    retry: { max_attempts: 1 },
    breaker: FIXED_PAUSE,
    auto_recover: true,
  });
  await scene.publish(7);
  await scene.tripped();
  expect(endings(await scene.deliveries())).toEqual({ attempt_limit: 5, pending: 2 });
  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(5 * MINUTE);
  await until(() => scene.receiver.accepted.length === 7);
  expect(endings(await scene.drained())).toEqual({ delivered: 7 });
});

test("quick failures do not open the breaker while slower, older requests may still succeed", async () => {
  const respond = (request) => (request.events[0].payload.n % 2 === 0 ? 400 : hang(request));
  await using scene = await startScene({ respond, limits: { concurrency: 16, rate_per_second: 10_000 } });
  await scene.wb.operator.patch(`/v1/workspaces/${scene.ws.id}`, { limits: { concurrency: 16 } });
  await scene.publish(16);
  await scene.receiver.waitFor(16);
  await scene.afterAttempts(8);
  expect((await scene.ws.get(`${scene.path}/health`)).breaker.state).toBe("closed");
  scene.receiver.release();
  expect(endings(await scene.drained())).toEqual({ delivered: 8, permanent: 8 });
});

test("the last good batch before an outage does not excuse the failures of the batch beside it", async () => {
  const respond = (request) => (request.events[0].payload.n === 1 ? hang(request) : 400);
  const limits = { ...FAST, concurrency: 2 };
  await using scene = await startScene({ respond, limits, batch: { max_events: 50 } });
  await scene.publish(100);
  await scene.receiver.waitUntil((requests) => requests.some(({ events }) => events[0].payload.n === 1));
  await scene.afterAttempts(50);
  scene.receiver.release();
  await scene.tripped();
  await until(async () => (await scene.health()).in_flight === 0);
  expect(endings(await scene.deliveries()).pending).toBeGreaterThan(0);
});
