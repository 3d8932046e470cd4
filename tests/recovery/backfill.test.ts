import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { startReceiver } from "../support/receiver.ts";
import { endings, FAST, POLLED, watchDestination } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { sharedWaybill } from "./scene.ts";

const waybill = sharedWaybill({ env: POLLED });
const from = "2020-01-01T00:00:00Z";

async function addTarget(ws, { respond, ...fields } = {}) {
  const receiver = startReceiver({ respond });
  const { id } = await ws.createDestination(receiver, { event_types: ["order.*"], limits: FAST, ...fields });
  const watched = watchDestination(ws, id);
  const start = (range = {}) =>
    ws.post(`${watched.path}/backfill`, { request_id: crypto.randomUUID(), from, ...range });
  return {
    ...watched,
    start,
    received: () => receiver.accepted.map((event) => event.id),
    preview: (range = {}) => ws.post(`${watched.path}/backfill/preview`, { from, ...range }),
    backfill: async (range) => ended(ws, await start(range)),
    [Symbol.asyncDispose]: () => receiver.close(),
  };
}

const progressWhen = (ws, { id }, holds) =>
  until(async () => {
    const progress = await ws.get(`/v1/backfills/${id}`);
    return holds(progress) && progress;
  });
const ended = (ws, backfill) => progressWhen(ws, backfill, ({ status }) => status !== "running");

async function publish(ws, count, type = "order.paid") {
  const events = Array.from({ length: count }, (_, n) => ({ type, payload: { n } }));
  return (await ws.post("/v1/events", { events })).ids;
}

test("a new destination gets the events that it matches and lacks, once, with their own IDs", async () => {
  const ws = await waybill.createWorkspace();
  await using older = await addTarget(ws);
  const orders = await publish(ws, 5);
  await publish(ws, 2, "user.created");
  await ws.post(`${older.path}/test`);
  const rule = { key: "n", operator: "!=", value: 3 };
  await using added = await addTarget(ws, { event_types: ["order.*", "waybill.test"], rule });
  const [live] = await publish(ws, 1);
  await added.drained();

  expect(await added.preview()).toMatchObject({ total: 4, total_capped: false, with_delivery: 1 });
  const request = { request_id: crypto.randomUUID() };
  const started = await added.start(request);
  expect(await ended(ws, started)).toMatchObject({ status: "completed", total: 4, queued: 4 });
  const [delivery] = await added.drained();
  expect(added.received()).toEqual([live, ...orders.toSpliced(3, 1)]);
  expect(delivery.actions).toMatchObject([{ action: "backfill", id: started.id }]);
  expect((await ws.get(`/v1/events/${orders[0]}`)).deliveries).toHaveLength(2);

  expect(await added.start(request)).toEqual(started);
  expect(await added.backfill()).toMatchObject({ queued: 0 });
  expect((await ws.get("/v1/audit?action=backfill.started")).data).toHaveLength(2);
});

test("a reused lane number takes no ID from the removed destination's deliveries", async () => {
  const ws = await waybill.createWorkspace();
  await using removed = await addTarget(ws, { event_types: ["*"] });
  const { credential } = await ws.createDevice();
  await (await waybill.udp()).confirm(framesOf(credential)(0));
  await publish(ws, 1);
  const before = await removed.drained();
  await ws.delete(removed.path);
  await using first = await addTarget(ws, { event_types: ["*"] });
  await using second = await addTarget(ws, { event_types: ["*"] });

  await Promise.all([first.backfill(), second.backfill()]);

  const all = [...(await removed.summaries()), ...(await first.drained()), ...(await second.drained())];
  expect(endings(all)).toEqual({ delivered: 6 });
  expect(new Set(all.map(({ id }) => id)).size).toBe(6);
  expect(all.slice(0, 2).map(({ id }) => id)).toEqual(before.map(({ id }) => id));
  expect(first.received()).toEqual(removed.received());
});

test("it keeps to its range, and refuses a range that runs backwards and a disabled destination", async () => {
  const ws = await waybill.createWorkspace();
  await using target = await addTarget(ws, { enabled: false });
  const times = [];
  for (let hour = 0; hour < 3; hour++) {
    times.push(await ws.get(`/v1/events/${(await publish(ws, 1))[0]}`));
    await waybill.advanceClock(1000);
  }
  await expect(target.start()).rejects.toThrow("destination_disabled");
  await ws.patch(target.path, { enabled: true });
  await expect(target.start({ to: from })).rejects.toThrow("must be later than from");

  await target.backfill({ from: times[1].created_at, to: times[2].created_at });
  await target.drained();
  expect(target.received()).toEqual([times[1].id]);
});

test("it leaves room under the ceiling, lets new events pass, and can be stopped", async () => {
  const ws = await waybill.createWorkspace({ limits: { max_pending: 10, outage_reserve: 0 } });
  await publish(ws, 100);
  const gate = Promise.withResolvers();
  await using target = await addTarget(ws, { respond: () => gate.promise.then(() => new Response()) });
  const backfill = await target.start();
  const { queued } = await progressWhen(ws, backfill, ({ waiting_for_room }) => waiting_for_room);
  expect(queued).toBeLessThanOrEqual(5);
  await expect(target.start()).rejects.toThrow("backfill_running");

  const live = await publish(ws, 5);
  const stopped = await ws.post(`/v1/backfills/${backfill.id}/stop`);
  gate.resolve();
  await target.drained();
  expect(stopped).toMatchObject({ status: "stopped", total: 100 });
  expect(target.received().slice(stopped.queued)).toEqual(live);
});

test("a backfilled row that is moved to another destination is not sent", async () => {
  const ws = await waybill.createWorkspace();
  await publish(ws, 1);
  await using meant = await addTarget(ws);
  await using other = await addTarget(ws);
  await meant.backfill();
  const [{ id }] = await meant.drained();
  await waybill.sql`update deliveries set destination_id = ${other.id} where id = ${id}`;

  const replay = { request_id: crypto.randomUUID(), action: "replay", delivery_ids: [id], confirm_duplicates: true };
  await ws.post("/v1/recoveries", replay);
  expect(await other.drained()).toMatchObject([{ status: "failed", error_category: "integrity" }]);
  expect(other.received()).toEqual([]);
});

test("another process finishes what a stopped one began, across several stretches of the log", async () => {
  const { database } = waybill;
  const ws = await waybill.createWorkspace({ limits: { rate_per_second: 100_000 } });
  const orders = [];
  for (let batch = 0; batch < 12; batch++) orders.push(...(await publish(ws, 100)));
  await using target = await addTarget(ws, { batch: { max_events: 100 } });
  await ws.post(`${target.path}/pause`);
  const starter = await startWaybill({ database });
  const request = { request_id: crypto.randomUUID(), from };
  const backfill = await starter.workspace(ws).post(`${target.path}/backfill`, request);
  await starter.dispose();
  await ws.post(`${target.path}/resume`);

  expect(await ended(ws, backfill)).toMatchObject({ total: 1200, queued: 1200 });
  await until(target.isEmpty);
  expect(target.received()).toEqual(orders);
});

test("the console previews a backfill, starts it and shows its progress", async () => {
  const ws = await waybill.createWorkspace();
  const orders = await publish(ws, 3);
  await using target = await addTarget(ws);
  const admin = await signedIn(waybill, ws, "admin");

  const preview = await (await admin.get(`/destinations/${target.id}/backfill`)).submit();
  expect(preview.text("h1")).toBe("Send 3 events?");
  expect((await preview.submit()).text("#backfill")).toContain("of 3 queued");
  await until(() => target.received().length === 3);
  expect(target.received()).toEqual(orders);
});

test("an ordered destination gets a resource's backfill in order, though its first attempt fails", async () => {
  const ws = await waybill.createWorkspace();
  const events = Array(6).fill({ type: "order.paid", payload: {}, resource: { type: "order", id: "1" } });
  const { ids } = await ws.post("/v1/events", { events });
  await using target = await addTarget(ws, {
    ordering: "resource",
    limits: { ...FAST, concurrency: 4 },
    retry: { backoff_seconds: 0.5, jitter_seconds: 0 },
    respond: ({ number }) => (number === 1 ? 500 : 200),
  });

  await target.backfill();
  expect((await target.drained())[0].attempt_count).toBe(2);
  expect(target.received()).toEqual(ids);
});

test("a portal destination is backfilled with no readings while the catalogue does not list them", async () => {
  const ws = await waybill.createWorkspace({ private_networks: true });
  await (await waybill.udp()).confirm(framesOf((await ws.createDevice()).credential)(0));
  const orders = await publish(ws, 1);
  await using target = await addTarget(ws, { portal: true, event_types: ["*"] });

  await target.backfill();
  await target.drained();
  expect(target.received()).toEqual(orders);
});
