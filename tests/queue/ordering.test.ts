import { afterAll, beforeAll, expect, test } from "bun:test";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, HOUR, MINUTE, startScene } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";

const WIDE = { concurrency: 8, rate_per_second: 100_000 };
const AFTER_AN_HOUR = { backoff_seconds: 3600, jitter_seconds: 0 };

let scene = null;
beforeAll(async () => {
  scene = await startScene();
});
afterAll(() => scene[Symbol.asyncDispose]());

const namesIn = ({ events }) => events.map(({ payload }) => payload.name);
const refusing = (name, status) => (request) => (namesIn(request).includes(name) ? status : 200);

/** An ordered destination in a workspace of its own. The event `a2` is of the resource `a`, and `_2` of none. */
async function ordered(fields = {}) {
  const ws = await scene.wb.createWorkspace({ limits: WIDE });
  const target = await scene.add({ ordering: "resource", limits: WIDE, ...fields }, ws);
  const eventIds = new Map();
  const idOf = async (name) => (await target.summaries()).find(({ event_id }) => event_id === eventIds.get(name)).id;
  const accepted = () => target.receiver.accepted.map(({ payload }) => payload.name);
  return {
    ...target,
    ws,
    idOf,
    accepted,
    acceptance: (count) => until(() => accepted().length >= count).then(accepted),
    sent: (prefix = "") => target.receiver.requests.flatMap(namesIn).filter((name) => name.startsWith(prefix)),
    trace: async (name) => ws.get(`/v1/deliveries/${await idOf(name)}`),
    async publish(...names) {
      const resourceOf = ([id]) => (id === "_" ? undefined : { type: "order", id });
      const events = names.map((name) => ({ type: "order.paid", payload: { name }, resource: resourceOf(name) }));
      for (const [index, id] of (await ws.post("/v1/events", { events })).ids.entries()) eventIds.set(names[index], id);
    },
    async recover(action, ...names) {
      const delivery_ids = await Array.fromAsync(names, idOf);
      await ws.post("/v1/recoveries", {
        request_id: crypto.randomUUID(),
        confirm_duplicates: true,
        action,
        delivery_ids,
      });
    },
  };
}

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index + 1}`);

test("ordering is off by default, checked, and audited", async () => {
  const { ws, path } = scene;
  expect((await ws.get(path)).ordering).toBe("none");
  expect((await ws.call("PATCH", path, { ordering: "device" })).body.errors[0].field).toBe("ordering");
  expect((await ws.patch(path, { ordering: "resource" })).ordering).toBe("resource");
  const { data } = await ws.get("/v1/audit?action=destination.updated");
  expect(data[0].details).toMatchObject({ before: { ordering: "none" }, after: { ordering: "resource" } });
});

test("a retry holds back its own resource alone, and the trace names it", async () => {
  const to = await ordered({ respond: refusing("a1", 500), retry: AFTER_AN_HOUR });
  await to.publish("a1", "a2", "b1", "a3", "_1", "b2");
  expect((await to.acceptance(3)).sort()).toEqual(["_1", "b1", "b2"]);
  await until(async () => (await to.health()).in_flight === 0);

  const first = await to.trace("a1");
  expect(first.waits_for).toBeNull();
  expect(await to.trace("a3")).toMatchObject({
    status: "pending",
    next_attempt_at: null,
    waits_for: { delivery_id: first.id, event_id: first.event_id },
    next_step: { code: "waiting_for_earlier", text: expect.stringContaining(first.id) },
  });

  to.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(HOUR);
  expect(endings(await to.drained())).toEqual({ delivered: 6 });
  expect(to.sent("a")).toEqual(["a1", "a1", "a2", "a3"]);
});

test("a device's readings wait for the one in flight, or for the first while paused", async () => {
  const to = await ordered({ respond: hang, event_types: ["telemetry.received"] });
  await to.ws.post(`${to.path}/pause`, {});
  const frame = framesOf((await to.ws.createDevice()).credential);
  const udp = await scene.wb.udp();
  for (const temperature of [0, 1, 2]) await udp.confirm(frame(temperature, { temperature }));
  const [first, , last] = await to.summaries();
  const awaited = async () => (await to.ws.get(`/v1/deliveries/${last.id}`)).waits_for?.delivery_id;
  expect(await awaited()).toBe(first.id);

  await to.ws.post(`${to.path}/resume`, {});
  await to.receiver.waitFor(1);
  expect(await awaited()).toBe(first.id);
  to.receiver.respondWith(() => 200);
  to.receiver.release();
  await to.drained();
  expect(to.receiver.accepted.map(({ payload }) => payload.temperature)).toEqual([0, 1, 2]);
  expect(to.receiver.peakConcurrency).toBe(1);
});

test("deliveries that wait for no other get no rows", async () => {
  const to = await ordered({ limits: { ...WIDE, concurrency: 1 }, batch: { max_events: 10 } });
  await to.publish(...numbered("a", 30));
  await to.drained();
  expect(to.receiver.requests.map(namesIn)).toEqual(
    [0, 10, 20].map((from) => numbered("a", 30).slice(from, from + 10)),
  );
  expect(await scene.wb.sql`select from deliveries where destination_id = ${to.id}`).toHaveLength(0);
});

test("a dead letter releases those behind it, and is not recovered automatically", async () => {
  const isBad = (request) => ["a1", "_1"].includes(namesIn(request)[0]);
  const to = await ordered({
    respond: (request) => (isBad(request) ? 500 : 200),
    retry: { ...AT_ONCE, max_attempts: 2 },
    auto_recover: true,
  });
  await to.publish("a1", "a2", "_1");
  expect(endings(await to.drained())).toEqual({ attempt_limit: 2, delivered: 1 });

  to.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(2 * MINUTE);
  await to.publish("a3");
  expect((await to.acceptance(3)).sort()).toEqual(["_1", "a2", "a3"]);
  await until(async () => (await to.ws.get("/v1/sweeps")).data.every(({ status }) => status !== "running"));
  await to.drained();
  expect(to.sent("a")).toEqual(["a1", "a1", "a2", "a3"]);
  const { next_step } = await to.trace("a1");
  expect(next_step.text).toContain("after any later events");
  expect(next_step.text).not.toContain("by itself");
});

test("a cancel releases those behind it, and a manual retry goes ahead of those that still wait", async () => {
  const to = await ordered({ respond: () => 500, retry: AFTER_AN_HOUR });
  await to.publish("a1", "a2", "a3");
  await to.afterAttempts(1);
  await to.recover("cancel", "a1");
  await to.afterAttempts(2);

  to.receiver.respondWith(() => 200);
  await to.recover("retry", "a1");
  expect(await to.acceptance(1)).toEqual(["a1"]);
  await scene.wb.advanceClock(HOUR);
  await to.drained();
  expect(to.sent()).toEqual(["a1", "a2", "a1", "a2", "a3"]);
});

test("through a long outage only the first of a resource probes, on the breaker's schedule", async () => {
  const breaker = { failures: 2, first_probe_seconds: 300 };
  const to = await ordered({ respond: () => 503, retry: AT_ONCE, breaker });
  await to.publish("a1", "a2");
  await to.tripped();
  // More probes than make an event of an unordered destination rest for an hour.
  for (let probes = 1; probes <= 22; probes += 1) {
    const before = await to.started();
    await scene.wb.advanceClock(5 * MINUTE + 1000);
    await to.afterAttempts(before + 1);
  }
  const before = await to.started();
  await to.publish("a3");
  await until(async () => (await to.trace("a3")).next_attempt_at === null);
  expect(await to.started()).toBe(before);
  expect(new Set(to.sent())).toEqual(new Set(["a1"]));

  to.receiver.respondWith(() => 200);
  await to.publish("b1");
  expect(await to.acceptance(4)).toEqual(["b1", "a1", "a2", "a3"]);
});

test("a long line does not hold up other resources, and leaves when ordering is switched off", async () => {
  const to = await ordered({ respond: refusing("a1", 500), retry: AFTER_AN_HOUR });
  await to.publish("a1");
  await to.afterAttempts(1);
  const line = numbered("a", 1201).slice(1);
  await to.publish(...line.slice(0, 600));
  await to.publish(...line.slice(600), "b1");
  expect(await to.acceptance(1)).toEqual(["b1"]);

  await to.ws.patch(to.path, { ordering: "none", batch: { max_events: 200 } });
  expect((await to.acceptance(1201)).sort()).toEqual([...line, "b1"].sort());
});

test("a backlog that grows behind a stuck resource is not blamed on the limits", async () => {
  const limits = { concurrency: 2, rate_per_second: 2 };
  const to = await ordered({ respond: refusing("a1", 500), retry: AFTER_AN_HOUR, limits });
  await to.publish("a1");
  await to.afterAttempts(1);
  await to.publish(...numbered("a", 400).slice(1));
  await until(async () => (await to.trace("a400")).next_attempt_at === null);

  const { falling_behind, attention } = await to.health();
  expect(falling_behind.suggested_limits).toBeNull();
  expect(attention.find(({ code }) => code === "falling_behind").text).toContain("earlier events of their resources");
});

test("switching ordering on covers what is in flight and what waits for a retry", async () => {
  const respond = (request) => (namesIn(request)[0] === "a1" ? 500 : hang(request));
  const to = await ordered({ ordering: "none", respond, retry: AFTER_AN_HOUR });
  await to.publish("a1", "b1");
  await Promise.all([to.afterAttempts(1), to.receiver.waitFor(2)]);
  await to.ws.patch(to.path, { ordering: "resource" });
  await to.publish("a2", "b2", "c1");

  to.receiver.respondWith(() => 200);
  to.receiver.release(500);
  expect(await to.acceptance(1)).toEqual(["c1"]);
  await scene.wb.advanceClock(HOUR);
  await to.drained();
  expect([to.sent("a"), to.sent("b")]).toEqual([
    ["a1", "a1", "a2"],
    ["b1", "b1", "b2"],
  ]);
});

test("an expired lease takes back its own events, and not one that was parked between them", async () => {
  const to = await ordered({ respond: () => 500, retry: AFTER_AN_HOUR, batch: { max_events: 10 } });
  await to.publish("a1");
  await to.afterAttempts(1);
  to.receiver.respondWith(hang);
  await to.publish("b1", "a2", "b2");
  await to.receiver.waitFor(2);

  to.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(2 * MINUTE);
  expect(await to.acceptance(2)).toEqual(["b1", "b2"]);
  expect((await to.trace("a2")).attempts).toEqual([]);
});

test("an event that is erased in flight releases those behind it, even when its lease expires", async () => {
  const to = await ordered({ respond: hang });
  await to.publish("a1", "a2");
  const [request] = await to.receiver.waitFor(1);
  await to.ws.post("/v1/erasures", { request_id: crypto.randomUUID(), event_ids: [request.json.id] });
  await until(async () => (await to.trace("a1")).outbound.body === null);

  to.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(2 * MINUTE);
  expect(await to.acceptance(1)).toEqual(["a2"]);
});

test("a backfill keeps each resource's order", async () => {
  const to = await ordered({ enabled: false, respond: ({ number }) => (number === 2 ? 500 : 200), retry: AT_ONCE });
  await to.publish(...numbered("a", 12));
  await to.ws.patch(to.path, { enabled: true });
  await to.ws.post(`${to.path}/backfill`, {
    request_id: crypto.randomUUID(),
    from: new Date(Date.now() - HOUR).toISOString(),
  });
  expect(await to.acceptance(12)).toEqual(numbered("a", 12));
});

test("disabling the destination fails what is parked too", async () => {
  const to = await ordered({ respond: refusing("a1", 500), retry: AFTER_AN_HOUR });
  await to.publish("a1", "a2", "a3");
  await to.afterAttempts(1);
  await to.ws.patch(to.path, { enabled: false });
  expect(endings(await to.drained())).toEqual({ destination_disabled: 3 });
});

test("an event that is accepted while its resource waits for a retry is held back", async () => {
  const to = await ordered({ respond: refusing("a1", 500), retry: AFTER_AN_HOUR });
  await to.publish("a1");
  await until(async () => (await to.trace("a1")).attempts[0]?.outcome === "retry");
  await to.publish("a2");
  await to.publish("b1");
  await until(() => to.accepted().includes("b1"));
  await until(async () => (await to.health()).in_flight === 0);
  expect(to.sent()).toEqual(["a1", "b1"]);
});
