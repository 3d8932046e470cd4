import { expect, test } from "bun:test";
import { readSession } from "../../../src/accounts/sessions.ts";
import { planRewind } from "../../../src/maintenance/clock/rewind.ts";
import { addMember } from "../../accounts/people.ts";
import { hang, startReceiver } from "../../support/receiver.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";
import { clean } from "../cleaning.ts";
import { DAY, deliveriesOf, HOUR, jump, jumpsLogged, letPass, MINUTE, numbersAt, untilAll } from "./scene.ts";

const ORDERS = { event_types: ["order.*"] };

test("webhooks leave after the clock is set back an hour, and the jump is logged and counted", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const { id } = await ws.createDestination(receiver, ORDERS);
  await ws.publish({ n: 1 });
  await untilAll(ws, "delivered");
  await ws.post(`/v1/destinations/${id}/pause`);
  await ws.publish({ n: 2 });

  await wb.stepClock(-HOUR);
  await ws.post(`/v1/destinations/${id}/resume`);
  await ws.publish({ n: 3 });

  await untilAll(ws, "delivered");
  expect(numbersAt(receiver)).toEqual([1, 2, 3]);
  expect(jumpsLogged(wb)).toMatchObject([{ direction: "back", seconds: 3600, offset_seconds: -3600 }]);
  expect(await wb.app.metrics.registry.metrics()).toContain('waybill_clock_jumps_total{direction="back"} 1');
});

test("a backlog of several chunks leaves although the clock was set back while nothing ran", async () => {
  await using receiver = startReceiver();
  await using first = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
  const ws = await first.createWorkspace();
  await ws.createDestination(receiver, { ...ORDERS, batch: { max_events: 500 } });
  const events = Array.from({ length: 100 }, () => ({ type: "order.paid", payload: {} }));
  for (let request = 0; request < 55; request++) await ws.post("/v1/events", { events });
  await first.stop();
  await first.stepClock(-HOUR);

  await using _second = await startWaybill({ database: first.database });

  await until(() => receiver.accepted.length >= 5500);
  expect(new Set(receiver.accepted.map(({ id }) => id)).size).toBe(5500);
});

test("a retry and a receiver's hold keep the wait that they had left", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver({
    respond: () => new Response(null, { status: 429, headers: { "retry-after": "600" } }),
  });
  const ws = await wb.createWorkspace();
  await ws.createDestination(receiver, ORDERS);
  await ws.publish({ n: 1 });
  const dueMs = async () => Date.parse((await deliveriesOf(ws))[0].next_attempt_at);
  await until(async () => (await dueMs()) > Date.now() + MINUTE);
  const plannedMs = await dueMs();
  receiver.respondWith(() => 200);

  await jump(wb, -HOUR);
  expect(Math.round((plannedMs - (await dueMs())) / MINUTE)).toBe(60);
  expect(receiver.requests).toHaveLength(1);

  await wb.advanceClock(11 * MINUTE);
  await untilAll(ws, "delivered");
});

test.each(["destination", "workspace"])(
  "a %s's rate limit holds when its times are moved late, and never waits out the step",
  async (limited) => {
    await using wb = await startWaybill();
    await using receiver = startReceiver();
    const limitsOf = (owner) => (owner === limited ? { limits: { rate_per_second: 0.01 } } : {});
    const ws = await wb.createWorkspace(limitsOf("workspace"));
    await ws.createDestination(receiver, { ...ORDERS, ...limitsOf("destination") });
    await ws.publish({ n: 1 });
    await untilAll(ws, "delivered");
    const table = wb.sql(limited === "workspace" ? "workspace_state" : "lanes");
    const tokenMs = async () => (await wb.sql`select token_ms from ${table} where workspace_id = ${ws.id}`)[0].token_ms;
    const spentMs = await tokenMs();

    // As if the request had started between a step and the move of the stored times.
    await planRewind((await wb.app.cells.of(ws.id)).db, { by_ms: HOUR, from_ms: 0 }, false);
    await wb.clockWatched();
    expect(await tokenMs()).toBe(spentMs);

    await ws.publish({ n: 2 });
    await jump(wb, -DAY);
    expect(numbersAt(receiver)).toEqual([1]);
    await wb.advanceClock(101_000);
    await untilAll(ws, "delivered");
  },
);

test("an open breaker probes, and a lease runs out, after their usual time", async () => {
  await using wb = await startWaybill();
  await using failing = startReceiver({ respond: () => 503 });
  await using hanging = startReceiver({ respond: hang });
  const ws = await wb.createWorkspace();
  const breaker = { failures: 1, pause_seconds: 300 };
  const { id } = await ws.createDestination(failing, { ...ORDERS, breaker, retry: { preset: "siem" } });
  await ws.createDestination(hanging, { ...ORDERS, retry: { timeout_seconds: 30 } });
  await ws.publish({ n: 1 });
  await until(async () => (await ws.get(`/v1/destinations/${id}/health`)).breaker.state === "open");
  await hanging.waitFor(1);
  for (const receiver of [failing, hanging]) receiver.respondWith(() => 200);

  await jump(wb, -HOUR);
  await wb.advanceClock(6 * MINUTE);

  await untilAll(ws, "delivered");
  expect(hanging.requests[0].status).toBeUndefined();
});

test("an API key refills after the clock is set back", async () => {
  await using wb = await startWaybill({ env: { WAYBILL_API_RATE_PER_SECOND: "1" } });
  const ws = await wb.createWorkspace();
  const status = async () => (await ws.call("GET", "/v1/destinations")).status;
  await until(async () => (await status()) === 429);
  await wb.stepClock(-HOUR);
  await until(async () => (await status()) === 429);
  await wb.advanceClock(5000);
  expect(await status()).toBe(200);
});

test("a credential that was revoked stays so, and one in its grace keeps what it had left", async () => {
  await using wb = await startWaybill();
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const [revoked, graced] = [await ws.createDevice(), await ws.createDevice()];
  await ws.post(`/v1/devices/${revoked.id}/rotate`, { grace_seconds: 0 });
  await ws.post(`/v1/devices/${graced.id}/rotate`, { grace_seconds: 600 });

  await jump(wb, -HOUR);
  udp.send(framesOf(revoked.credential)(0));
  await until(async () => (await wb.frames("revoked")) === 1);
  await udp.confirm(framesOf(graced.credential)(0));

  await wb.advanceClock(11 * MINUTE);
  udp.send(framesOf(graced.credential)(1));
  await until(async () => (await wb.frames("revoked")) === 2);
  expect(udp.replies).toHaveLength(1);
});

test("a session keeps its term through a jump forward and back", async () => {
  await using wb = await startWaybill();
  const { token } = await addMember(wb, await wb.createWorkspace(), "viewer");
  await jump(wb, 31 * DAY);
  // A new process runs every cleaner at its start.
  await (await startWaybill({ database: wb.database })).dispose();
  await jump(wb, -31 * DAY);

  await wb.advanceClock(13 * DAY);
  expect(await readSession(wb.app, token)).not.toBeNull();
  await wb.advanceClock(2 * DAY);
  expect(await readSession(wb.app, token)).toBeNull();
});

test("what happened while the clock was ahead is swept, exported and no bar to recovery afterwards", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver({ respond: () => 400 });
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  await ws.createDestination(receiver, { event_types: ["telemetry.received"] });
  const device = await ws.createDevice();
  const sweep = (filter = {}) =>
    ws.call("POST", "/v1/sweeps", { request_id: crypto.randomUUID(), filter, confirm_duplicates: true });

  await jump(wb, 31 * DAY);
  await udp.confirm(framesOf(device.credential)(0, { temperature: 7.5 }));
  await untilAll(ws, "permanent");
  await until(async () => (await sweep({ event_type: "none" })).status === 429);
  await jump(wb, -31 * DAY);

  receiver.respondWith(() => 200);
  expect((await sweep()).status).toBeLessThan(300);
  await untilAll(ws, "delivered");
  expect((await ws.call("GET", `/v1/devices/${device.id}/readings.csv`)).text).toContain("7.5");
});

test("a device that was last heard while the clock was ahead goes offline", async () => {
  await using wb = await startWaybill();
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const device = await ws.createDevice({ expected_interval_seconds: 60 });
  await jump(wb, 31 * DAY);
  await udp.confirm(framesOf(device.credential)(0));
  await jump(wb, -31 * DAY);

  // In steps that a gateway's heartbeat could have bridged.
  for (let step = 0; step < 16; step++) {
    await wb.advanceClock(20_000);
    await (await startWaybill({ database: wb.database, env: { WAYBILL_ROLES: "gateway" } })).dispose();
  }
  await until(async () => (await ws.get("/v1/events")).data.some(({ type }) => type === "device.offline"));
});

test("an event keeps its term when a jump back was believed and is then corrected", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const { id } = await ws.createDestination(receiver, ORDERS);
  await ws.post(`/v1/destinations/${id}/pause`);
  await jump(wb, -31 * DAY);
  await ws.publish({ n: 1 });
  await letPass(wb, HOUR);
  // It lowers the horizons that now lie in the future. The six days below pass with no time for a pass of its own.
  await clean(wb);
  await ws.publish({ n: 2 });
  await jump(wb, 31 * DAY);
  await letPass(wb, 6 * DAY);

  expect(await deliveriesOf(ws, "status=pending")).toHaveLength(2);
  await ws.post(`/v1/destinations/${id}/resume`);
  await untilAll(ws, "delivered");
  expect(numbersAt(receiver)).toEqual([1, 2]);
});
