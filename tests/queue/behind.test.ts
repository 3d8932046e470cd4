import { expect, test } from "bun:test";
import { declareOffline } from "../../src/fleet/presence.ts";
import { hang, startReceiver } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { advanceClock, startWaybill } from "../support/waybill.ts";

const NO_WORKER = { env: { WAYBILL_ROLES: "web,gateway" } };
/** A minute's work is 6 deliveries. */
const SLOW = { rate_per_second: 0.1 };
const FAST = { concurrency: 4, rate_per_second: 100_000 };
const ALERT = "waybill.alert.falling_behind";

async function openScene(options = {}, limits = {}) {
  const wb = await startWaybill(options);
  const ws = await wb.createWorkspace({ limits });
  const receivers = [];
  const send = (count, type = "order.paid") =>
    ws.call("POST", "/v1/events", { events: Array.from({ length: count }, (_, n) => ({ type, payload: { n } })) });
  return {
    wb,
    ws,
    send,
    publish: async (count, type = undefined) => (await send(count, type)).status,
    backlog: async () => (await ws.get("/v1/overview")).backlog,
    alertCount: async () => (await ws.get(`/v1/deliveries?event_type=${ALERT}`)).data.length,
    async add(name, { respond, ...fields } = {}) {
      const receiver = startReceiver({ respond });
      receivers.push(receiver);
      const { id } = await ws.createDestination(receiver, { name, ...fields });
      const path = `/v1/destinations/${id}`;
      return { id, path, receiver, health: () => ws.get(`${path}/health`) };
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(receivers.map((receiver) => receiver.close()));
      await wb.dispose();
    },
  };
}

test("a default destination that can't keep up stops neither the frames nor a healthy destination", async () => {
  await using scene = await openScene({}, { max_pending: 1000 });
  const archive = await scene.add("archive", { respond: hang });
  const alarms = await scene.add("alarms", { rule: { key: "temperature", operator: ">", value: 8 } });
  const pager = await scene.add("pager", { event_types: ["waybill.alert.*"] });
  const frame = framesOf((await scene.ws.createDevice()).credential);
  const udp = await scene.wb.udp();
  for (let sequence = 0; sequence < 15; sequence++) {
    await udp.confirm(frame(sequence, Array(100).fill({ temperature: 4 })));
  }
  await udp.confirm(frame(15, { temperature: 12 }));

  await until(() => alarms.receiver.accepted.length === 1 && pager.receiver.accepted.length > 0);
  expect(await archive.health()).toMatchObject({ backlog: 1501, reserved: 1501 });
  expect(await scene.alertCount()).toBe(1);
  const [{ type, payload }] = pager.receiver.accepted;
  expect(type).toBe(ALERT);
  expect(payload).toMatchObject({
    destination_id: archive.id,
    backlog: 700,
    affected_destinations: [{ id: alarms.id, name: "alarms" }],
  });
  // The reserve of 50,000 and half of the ceiling, less what is queued.
  expect((payload.seconds_left * payload.growth_per_second) / 49_800).toBeCloseTo(1, 1);
  expect(payload.suggested_limits.rate_per_second).toBeGreaterThan(10 + payload.growth_per_second);
});

test("a backlog counts against the reserve from more than a minute's work, batches included", async () => {
  await using scene = await openScene(NO_WORKER);
  await scene.add("slow", { limits: SLOW, batch: { max_events: 5 } });
  await scene.publish(30);
  expect(await scene.backlog()).toMatchObject({ counted: 30, reserved: 0 });
  await scene.publish(1);
  expect(await scene.backlog()).toMatchObject({ counted: 0, reserved: 31 });
});

test("a full ceiling opens once the oldest due delivery is over a minute old", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 10 });
  await scene.add("stuck");
  expect([await scene.publish(10), await scene.publish(1)]).toEqual([202, 429]);
  await scene.wb.advanceClock(61_000);
  expect(await scene.publish(1)).toBe(202);
  expect(await scene.backlog()).toMatchObject({ counted: 0, reserved: 11 });
});

test("past the reserve and half of the ceiling, only what a behind destination wants is refused, and whole", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 20, outage_reserve: 10 });
  const slow = await scene.add("slow", { limits: SLOW, event_types: ["order.*", "telemetry.received"] });
  const healthy = await scene.add("healthy", { event_types: ["order.refunded", "alarm.*", "telemetry.received"] });
  expect([await scene.publish(7), await scene.publish(14), await scene.publish(13)]).toEqual([202, 429, 202]);
  expect(await scene.backlog()).toMatchObject({ counted: 10, reserved: 10 });

  const shared = await scene.send(1, "order.refunded");
  expect(shared.body).toMatchObject({ status: 429, code: "ceiling" });
  expect(shared.text).toContain("is behind");
  const udp = await scene.wb.udp();
  const frame = framesOf((await scene.ws.createDevice()).credential)(0);
  udp.send(frame);
  await until(async () => (await scene.wb.frames("ceiling")) === 1);
  expect(udp.replies).toEqual([]);
  expect((await healthy.health()).backlog).toBe(0);

  expect([await scene.publish(10, "alarm.raised"), await scene.publish(1, "alarm.raised")]).toEqual([202, 429]);
  await scene.ws.delete(slow.path);
  await udp.confirm(frame);
});

test("a destination that falls behind with the whole ceiling queued leaves half to the others", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 20, outage_reserve: 1 });
  const { path } = await scene.add("first", { event_types: ["order.*"] });
  await scene.add("healthy", { event_types: ["alarm.*"] });
  await scene.publish(20);
  await scene.ws.post(`${path}/pause`);
  expect(await scene.publish(1)).toBe(429);
  expect([await scene.publish(10, "alarm.raised"), await scene.publish(1, "alarm.raised")]).toEqual([202, 429]);
});

test("without a reserve the ceiling is strict", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 20, outage_reserve: 0 });
  await scene.add("slow", { limits: SLOW, event_types: ["order.*"] });
  await scene.add("healthy", { event_types: ["alarm.*"] });
  expect([await scene.publish(7), await scene.publish(13), await scene.publish(1)]).toEqual([202, 202, 429]);
  expect(await scene.publish(1, "alarm.raised")).toBe(429);
});

test("a request that could never fit gets 413 and no Retry-After", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 10, outage_reserve: 30 });
  const both = [await scene.add("a"), await scene.add("b")];
  const { body, headers } = await scene.send(6);
  expect(body).toMatchObject({ status: 413, code: "too_many_deliveries", deliveries: 12, max_pending: 10 });
  expect(headers.get("retry-after")).toBeNull();
  expect((await scene.backlog()).total).toBe(0);

  for (const { path } of both) await scene.ws.post(`${path}/pause`);
  expect([await scene.publish(18), await scene.publish(17), await scene.publish(17)]).toEqual([413, 202, 429]);
});

test.each([null, 0])("a fleet's presence events leave its readings the whole ceiling (reserve %p)", async (reserve) => {
  await using scene = await openScene(NO_WORKER, { max_pending: 10, outage_reserve: reserve });
  const { wb, ws } = scene;
  await until(async () => (await wb.sql`select from installation where listening_since is not null`).length);
  const csv = ["name,expected_interval_seconds", ...Array.from({ length: 30 }, (_, n) => `sensor-${n},60`)].join("\n");
  const { body } = await ws.call("POST", `/v1/devices/import?profile_id=${await ws.createProfile()}`, csv, {
    "content-type": "text/csv",
  });
  const frames = body.data.map(({ credential }) => framesOf(credential));
  const udp = await wb.udp();
  await Promise.all(frames.map((frame) => udp.confirm(frame(0))));
  const { receiver } = await scene.add("all", { limits: FAST });
  await wb.sql.begin(async (sql) => {
    await sql`lock table installation`;
    await advanceClock(sql, 400_000);
    await sql`update installation set listening_until = waybill_now()`;
  });
  await declareOffline(wb.app);
  expect(await scene.backlog()).toMatchObject({ total: 30, counted: 0, reserved: 0 });

  for (const frame of frames.slice(0, 10)) await udp.confirm(frame(1));
  expect(await scene.backlog()).toMatchObject({ total: 50, counted: 10 });
  expect(await scene.publish(1)).toBe(429);

  await using _worker = await startWaybill({ database: wb.database, env: { WAYBILL_ROLES: "worker" } });
  await until(async () => (await scene.backlog()).total === 0);
  expect(receiver.accepted).toHaveLength(50);
  expect(await scene.backlog()).toMatchObject({ counted: 0, reserved: 0 });
});

test("the alert comes early, again near the end, and anew after the destination has caught up", async () => {
  await using scene = await openScene({}, { max_pending: 100, outage_reserve: 950 });
  const slow = await scene.add("slow", { limits: { rate_per_second: 0.001 } });
  const { receiver } = await scene.add("pager", { event_types: ["waybill.alert.*"] });
  await scene.ws.post(`${slow.path}/pause`);
  await scene.publish(1);
  await scene.publish(798);
  expect(await scene.alertCount()).toBe(1);
  await scene.publish(1);
  await scene.publish(1);
  await until(() => receiver.accepted.length === 2);
  expect(receiver.accepted.map(({ payload }) => payload)).toMatchObject([
    { backlog: 1, suggested_limits: null },
    { backlog: 800 },
  ]);

  await scene.ws.patch(slow.path, { limits: FAST, batch: { max_events: 500 } });
  await scene.ws.post(`${slow.path}/resume`);
  await until(async () => (await slow.health()).backlog === 0);
  expect(await scene.alertCount()).toBe(2);
  await scene.ws.patch(slow.path, { limits: SLOW, batch: { max_events: 1 } });
  await scene.publish(10);
  expect(await scene.alertCount()).toBe(3);
});

test("a backlog that drains after a pause raises no alert", async () => {
  await using scene = await openScene(NO_WORKER, { max_pending: 1_000_000 });
  const slow = await scene.add("slow", { limits: SLOW });
  await scene.add("pager", { event_types: ["waybill.alert.*"] });
  await scene.ws.post(`${slow.path}/pause`);
  await scene.publish(20);
  await scene.ws.post(`${slow.path}/resume`);
  await scene.publish(1);
  expect(await scene.alertCount()).toBe(0);
  await scene.publish(6);
  expect(await scene.alertCount()).toBe(1);
});

test("a retry that waits over a day for its turn behind a backlog is still sent", async () => {
  await using scene = await openScene();
  const { receiver, health } = await scene.add("slow", {
    respond: ({ number }) => (number === 1 ? 500 : 200),
    limits: { rate_per_second: 0.001 },
    auto_recover: false,
  });
  await scene.publish(3);
  for (const requests of [1, 2, 3]) {
    await receiver.waitFor(requests);
    await until(async () => (await health()).in_flight === 0);
    await scene.wb.advanceClock(9 * 3_600_000);
  }
  await until(async () => (await health()).backlog === 0);
  expect(receiver.accepted).toHaveLength(3);
});

test("a running destination takes no more than it can send before payloads expire, and a paused one does", async () => {
  await using scene = await openScene(NO_WORKER);
  // A week at this rate is 1,209 deliveries, and nine tenths of that are 1,088.
  const slow = await scene.add("slow", { event_types: ["order.*"], limits: { rate_per_second: 0.002 } });
  await scene.add("other", { event_types: ["user.*"] });
  expect(await scene.publish(500)).toBe(202);
  const { growth_per_second, seconds_left } = (await slow.health()).falling_behind;
  expect(seconds_left).toBeCloseTo(588 / growth_per_second, -1);

  const refusal = await scene.send(589);
  expect([refusal.status, JSON.stringify(refusal.body)]).toEqual([429, expect.stringContaining("is behind")]);
  expect([await scene.publish(588), await scene.publish(1), await scene.publish(1, "user.made")]).toEqual([
    202, 429, 202,
  ]);
  expect((await slow.health()).falling_behind.seconds_left).toBe(0);
  await scene.ws.post(`${slow.path}/pause`);
  expect(await scene.publish(1000)).toBe(202);
});

test("a receiver that answers slowly is offered no more than it can take before payloads expire", async () => {
  await using scene = await openScene({ env: { WAYBILL_PAYLOAD_RETENTION_SECONDS: "200" } });
  // The limits allow 1,800 in nine tenths of the retention. Answers that take 250 ms allow at most 720.
  const slow = await scene.add("slow", { respond: () => Bun.sleep(250).then(() => 200) });
  expect(await scene.publish(1000)).toBe(202);
  await until(() => slow.receiver.requests.length > 1);
  expect(await scene.publish(1)).toBe(429);
  await scene.ws.patch(slow.path, { batch: { max_events: 500 } });
  expect(await scene.publish(1)).toBe(202);
});
