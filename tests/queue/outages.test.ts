import { expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:net";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, FAST, HOUR, MINUTE, plannedWait, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const SIEM = { preset: "siem" };
/** Keeps real time from sending a probe between a test's steps. */
const FIXED_PAUSE = { first_probe_seconds: 300 };
const numbers = ({ requests }) => requests.map(({ json }) => json.payload.n);
const refusing = (n) => (request) => (request.json.payload.n === n ? 500 : 200);

/** Moves the clock by `ms`, `times` times, and waits each time for the attempt that this makes due. */
async function attemptAfter(scene, ms, times = 1) {
  for (let time = 0; time < times; time++) {
    const before = await scene.started();
    await scene.wb.advanceClock(ms);
    await until(async () => (await scene.started()) > before && (await scene.health()).in_flight === 0);
  }
}

async function expectNoRequestAfter(scene, ms) {
  const before = await scene.started();
  await scene.wb.advanceClock(ms);
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(before);
}

/** Publishes an event that the siem preset's four attempts fail to deliver. */
async function exhaustSiem(scene) {
  const before = await scene.started();
  await scene.publish();
  await scene.afterAttempts(before + 1);
  await attemptAfter(scene, 30_000, 3);
}

test("one event outlasts a night of 503, rests after its twentieth probe, and arrives unaided", async () => {
  await using scene = await startScene({ respond: () => 503, retry: AT_ONCE, breaker: FIXED_PAUSE });
  await scene.publish();
  await scene.tripped();
  await attemptAfter(scene, 5 * MINUTE, 20);
  await expectNoRequestAfter(scene, 55 * MINUTE);
  await attemptAfter(scene, 5 * MINUTE);
  await attemptAfter(scene, 30 * HOUR);
  const [waiting] = await scene.deliveries();
  expect(waiting).toMatchObject({ status: "pending", queue: { attempts_left: 3 } });
  expect(waiting.attempts.map(({ probe }) => probe)).toEqual([...Array(5).fill(false), ...Array(22).fill(true)]);

  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(HOUR);
  expect(await scene.drained()).toMatchObject([{ status: "delivered", cycle: 1 }]);
});

test("an event that rests goes at once when a test closes the breaker", async () => {
  await using scene = await startScene({ respond: () => 503, retry: AT_ONCE, breaker: FIXED_PAUSE });
  await scene.publish();
  await scene.tripped();
  await attemptAfter(scene, 5 * MINUTE, 20);
  scene.receiver.respondWith(() => 200);
  await scene.ws.post(`${scene.path}/test`);
  expect(endings(await scene.drained())).toEqual({ delivered: 2 });
});

test.each([400, 401, 403, 404, 410])(
  "a lasting %i fails five events, and the probes rotate among the rest",
  async (status) => {
    await using scene = await startScene({ respond: () => status, breaker: FIXED_PAUSE });
    await scene.publish(8);
    await scene.tripped();
    await attemptAfter(scene, 5 * MINUTE, 5);
    expect(numbers(scene.receiver).slice(5)).toEqual([6, 7, 8, 6, 7]);
    scene.receiver.respondWith(() => 200);
    await scene.wb.advanceClock(5 * MINUTE);
    expect(endings(await scene.drained())).toEqual({ permanent: 5, delivered: 3 });
  },
);

test("a terminal status that comes after the breaker opened fails no event", async () => {
  const respond = (request) => (request.json.payload.n === 1 ? hang(request) : 401);
  const limits = { ...FAST, concurrency: 2 };
  await using scene = await startScene({ respond, limits, breaker: FIXED_PAUSE });
  await scene.publish(20);
  await scene.tripped();
  scene.receiver.release(401);
  await until(async () => (await scene.health()).in_flight === 0);
  expect((await scene.deliveries())[0]).toMatchObject({ status: "pending", attempts: [{ http_status: 401 }] });
});

test("the wait for a probe doubles from first_probe_seconds up to pause_seconds", async () => {
  const breaker = { first_probe_seconds: 100, pause_seconds: 500 };
  await using scene = await startScene({ respond: () => 502, breaker });
  await scene.publish(10);
  for (const wait of [100_000, 200_000, 400_000, 500_000, 500_000]) {
    const probeAt = await scene.tripped();
    const lastStart = Math.max(...(await scene.attempts()).map(({ started_at }) => Date.parse(started_at)));
    expect(probeAt - lastStart).toBeWithin(wait - 1, wait + 25_000);
    await attemptAfter(scene, wait);
  }
});

test("a blip is over with the first probe, after five seconds, and alerts nobody", async () => {
  await using scene = await startScene({ respond: ({ number }) => (number <= 5 ? 502 : 200) });
  const watcher = await scene.add({ event_types: ["waybill.alert.*"] });
  await scene.publish(50);
  await scene.afterAttempts(5);
  await scene.wb.advanceClock(10_000);
  expect(endings(await scene.drained())).toEqual({ delivered: 50 });
  await expectNoRequestAfter(scene, 2 * MINUTE);
  expect(await watcher.deliveries()).toBeEmpty();
});

test("a breaker that stays open for a minute alerts before its first probe", async () => {
  await using scene = await startScene({ respond: () => 503, retry: SIEM });
  const watcher = await scene.add({ event_types: ["waybill.alert.breaker_opened"] });
  await scene.publish(5);
  await scene.tripped();
  expect(await watcher.deliveries()).toBeEmpty();
  await scene.wb.advanceClock(MINUTE);
  expect((await watcher.receiver.waitFor(1))[0].json.payload).toMatchObject({ failures: 5, http_status: 503 });
  expect(await scene.started()).toBe(5);
});

test("while all failures are of one event a new event goes at once, and no longer when it fails too", async () => {
  await using scene = await startScene({ respond: refusing(1), retry: AT_ONCE, breaker: FIXED_PAUSE });
  const dead = await scene.add({ respond: () => 500, retry: AT_ONCE, breaker: FIXED_PAUSE });
  await scene.publish();
  await Promise.all([scene.tripped(), dead.tripped()]);
  await scene.publish();
  await scene.receiver.waitUntil(() => scene.receiver.accepted.length === 1);
  await dead.afterAttempts(6);
  await scene.publish();
  await scene.dispatcherHasLooked();
  expect(await dead.started()).toBe(6);
});

test("a new event that comes during the bad event's probe goes as soon as that ends", async () => {
  await using scene = await startScene({ respond: refusing(1), retry: AT_ONCE, breaker: FIXED_PAUSE });
  await scene.publish();
  await scene.tripped();
  scene.receiver.respondWith(hang);
  await scene.wb.advanceClock(5 * MINUTE);
  await scene.receiver.waitFor(6);
  await scene.publish();
  scene.receiver.respondWith(refusing(1));
  scene.receiver.release(500);
  expect((await scene.receiver.waitFor(7))[6].json.payload.n).toBe(2);
});

test("a dead letter is the probe of an empty queue, stays failed meanwhile, and arrives after the repair", async () => {
  await using scene = await startScene({ respond: () => 503, retry: SIEM });
  await exhaustSiem(scene);
  expect((await scene.deliveries())[0].next_step.text).toEndWith("by itself once the destination works.");
  await expectNoRequestAfter(scene, 4 * MINUTE);
  await attemptAfter(scene, MINUTE);
  await attemptAfter(scene, 5 * MINUTE, 19);
  await expectNoRequestAfter(scene, 50 * MINUTE);
  expect(await scene.deliveries()).toMatchObject([{ terminal_reason: "attempt_limit", cycle: 1, attempt_count: 24 }]);

  scene.receiver.respondWith(() => 200);
  await attemptAfter(scene, 10 * MINUTE);
  expect(await scene.deliveries()).toMatchObject([{ status: "delivered", manual_cycles: 0 }]);
});

test("dead letters take turns as the probe, and one success brings back the others", async () => {
  const options = { retry: { max_attempts: 1 }, auto_recover: true, breaker: FIXED_PAUSE };
  await using scene = await startScene({ respond: () => 503, ...options });
  await scene.publish(3);
  await scene.drained();
  await attemptAfter(scene, 5 * MINUTE, 3);
  expect(numbers(scene.receiver).slice(3).sort()).toEqual([1, 2, 3]);
  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(5 * MINUTE);
  await until(async () => endings(await scene.summaries()).delivered === 3);
  expect(scene.receiver.accepted).toHaveLength(3);
});

test("a dead letter is the probe while the only queued event rests", async () => {
  await using scene = await startScene({ respond: () => 503, retry: SIEM });
  await exhaustSiem(scene);
  await scene.publish();
  await scene.tripped();
  scene.receiver.respondWith(refusing(2));
  await attemptAfter(scene, 5 * MINUTE, 20);
  await scene.wb.advanceClock(5 * MINUTE);
  await scene.receiver.waitUntil(() => scene.receiver.accepted.length > 0);
  expect(scene.receiver.accepted).toMatchObject([{ payload: { n: 1 } }]);
});

test.each([
  ["its payload has expired", () => {}, 7 * 24 * HOUR],
  ["its destination is paused", ({ ws, path }) => ws.post(`${path}/pause`), HOUR],
  ["auto_recover is off", ({ ws, path }) => ws.patch(path, { auto_recover: false }), HOUR],
  ["the rule excludes it", ({ ws, path }) => ws.patch(path, { rule: { key: "n", operator: ">", value: 1 } }), HOUR],
])("a dead letter is no probe once %s", async (_, change, laterMs) => {
  await using scene = await startScene({ respond: () => 503, retry: SIEM });
  await exhaustSiem(scene);
  await change(scene);
  await expectNoRequestAfter(scene, laterMs);
  expect(endings(await scene.deliveries())).toEqual({ attempt_limit: 1 });
});

test("the automatic cycle is used up only when the destination succeeds during it", async () => {
  const breaker = { failures: 100 };
  await using scene = await startScene({ respond: refusing(1), retry: SIEM, breaker });
  const bad = async () => (await scene.deliveries())[0];
  const another = () => scene.publish().then(([id]) => until(() => scene.receiver.accepted.at(-1)?.id === id));
  const begun = (cycle) => until(() => bad().then(({ attempts }) => attempts.at(-1).cycle === cycle));
  await exhaustSiem(scene);

  await another();
  await begun(2);
  await attemptAfter(scene, 30_000, 3);
  expect(await bad()).toMatchObject({ status: "failed", cycle: 2 });

  await another();
  await begun(3);
  await another();
  await until(async () => (await scene.health()).in_flight === 0);
  await attemptAfter(scene, 30_000, 3);
  await another();
  await expectNoRequestAfter(scene, HOUR);
  expect(await bad()).toMatchObject({ status: "failed", cycle: 3, attempt_count: 12 });
  expect((await bad()).next_step.text).toEndWith("Then retry.");
  expect((await scene.ws.get("/v1/sweeps")).data).toHaveLength(2);
});

test("what passed its deadline while waiting is recovered too", async () => {
  await using scene = await startScene({ respond: ({ number }) => (number === 1 ? 500 : 200), retry: SIEM });
  await scene.publish();
  await scene.afterAttempts(1);
  await scene.wb.advanceClock(25 * HOUR);
  expect(endings(await scene.drained())).toEqual({ retry_deadline: 1 });
  await attemptAfter(scene, 5 * MINUTE);
  expect(endings(await scene.deliveries())).toEqual({ delivered: 1 });
});

test.each([
  ["standard", 8],
  ["application", 5],
  ["siem", 4],
])("the documented settings give the %s preset its %i requests and no more", async (preset, requests) => {
  const exact = { auto_recover: false, breaker: { failures: 10_000 } };
  await using scene = await startScene({ respond: () => 503, retry: { preset }, ...exact });
  await scene.publish();
  await scene.afterAttempts(1);
  await attemptAfter(scene, 10 * MINUTE, requests - 1);
  await expectNoRequestAfter(scene, 2 * HOUR);
  expect(await scene.deliveries()).toMatchObject([{ terminal_reason: "attempt_limit", attempt_count: requests }]);
});

test("a new destination's defaults follow its retry settings, and later changes leave them", async () => {
  await using scene = await startScene();
  const make = (fields) => scene.ws.createDestination(scene.receiver, fields);
  const defaults = ({ auto_recover, breaker }) => [auto_recover, breaker.first_probe_seconds];
  expect(defaults(await make({}))).toEqual([true, 5]);
  expect(defaults(await make({ retry: SIEM }))).toEqual([true, 300]);
  expect(defaults(await make({ retry: { max_attempts: 8 } }))).toEqual([false, 5]);
  const chosen = { retry: { ...SIEM, max_attempts: 2 }, auto_recover: true, breaker: { first_probe_seconds: 1 } };
  expect(defaults(await make(chosen))).toEqual([true, 1]);

  await scene.ws.patch(scene.path, { retry: { statuses: [404] } });
  const changed = await scene.ws.patch(scene.path, { retry: { ...SIEM, max_attempts: 2 } });
  expect([...defaults(changed), changed.retry.statuses]).toEqual([true, 5, [404]]);
  for (const statuses of [[200], [404.5], ["404"], 404]) {
    expect((await scene.ws.call("PATCH", scene.path, { retry: { statuses } })).status).toBe(400);
  }
});

test("retry.statuses are retried, and other terminal statuses still fail", async () => {
  const respond = ({ json, number }) => (json.payload.n === 2 ? 400 : number < 4 ? 409 : 200);
  await using scene = await startScene({ respond, retry: { ...AT_ONCE, statuses: [404, 409] } });
  await scene.publish(2);
  const [retried, refused] = await scene.drained();
  expect(retried.status).toBe("delivered");
  expect(retried.attempts[0]).toMatchObject({ outcome: "retry", error_category: "http_transient", http_status: 409 });
  expect(refused).toMatchObject({ terminal_reason: "permanent", attempt_count: 1 });
});

test("a backoff of six hours is honoured", async () => {
  await using scene = await startScene({ respond: () => 500, retry: { backoff_seconds: 21_600 } });
  await scene.publish();
  await scene.afterAttempts(1);
  await expectNoRequestAfter(scene, 5 * HOUR);
  await attemptAfter(scene, HOUR + 5000);
  for (const attempt of await scene.attempts()) expect(plannedWait(attempt)).toBeWithin(6 * HOUR, 6 * HOUR + 30_000);
});

/** Answers each connection's first request, and closes it when a second comes. */
async function startOneRequestReceiver() {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    let text = "";
    let answered = false;
    socket.on("error", () => {});
    socket.on("data", (bytes) => {
      if (answered) return socket.destroy();
      text += bytes;
      answered = text.endsWith("}");
      if (answered) socket.write("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    [Symbol.dispose]() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}

test("a kept connection that closes as it is reused costs nothing, not even a test", async () => {
  using receiver = await startOneRequestReceiver();
  const strict = { retry: { max_attempts: 1 }, breaker: { failures: 1 } };
  await using scene = await startScene({ url: () => receiver.url, ...strict });
  await scene.publish(4);
  await scene.drained();
  for (let tests = 0; tests < 3; tests++) {
    await scene.ws.post(`${scene.path}/test`);
    await scene.drained();
  }
  const deliveries = await scene.deliveries();
  expect(endings(deliveries)).toEqual({ delivered: 7 });
  for (const group of [deliveries.slice(0, 4), deliveries.slice(4)]) {
    expect(group.find(({ attempts }) => attempts.length > 1).attempts).toMatchObject([
      { outcome: "retry", error_category: "network", stale_connection: true },
      { outcome: "delivered", stale_connection: false },
    ]);
  }
  expect(await scene.health()).toMatchObject({ failed_24h: 0, breaker: { state: "closed" } });
});

test("the bad events of a destination that keeps working share one sweep a minute", async () => {
  await using scene = await startScene({
    respond: ({ events }) => (events[0].type === "order.bad" ? 500 : 200),
    retry: { max_attempts: 1 },
    auto_recover: true,
  });
  const sweeps = async () => (await scene.ws.get("/v1/sweeps")).data;
  for (const type of ["order.paid", ...Array(4).fill(["order.bad", "order.paid"]).flat()]) {
    await scene.publish(1, type);
    await scene.drained();
  }
  expect(await sweeps()).toEqual([]);

  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(60_000);
  await until(() => scene.receiver.accepted.length === 9);
  expect(await sweeps()).toHaveLength(1);
});
