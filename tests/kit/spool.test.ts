import { afterAll, expect, test } from "bun:test";
import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openDevice, openSpoolingDevice } from "waybill/device";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { CLEAR, DOWN, startRelay } from "./relay.ts";
import { failure, NUMBERED, numbered, provision, range, UNLIMITED_DEVICES } from "./setup.ts";

const waybill = await startWaybill({ env: UNLIMITED_DEVICES });
afterAll(waybill.dispose);

const open = (options, more = {}) => openSpoolingDevice({ ...options, resendMs: 5, ...more });

function enqueueEach(device, readings, options = {}) {
  for (const reading of readings) device.enqueue(reading, options);
}

/** Leaves readings in the spool, the first of them sealed and transmitted in vain. */
async function spoolInOutage(options, readings) {
  using relay = await startRelay(waybill.udpPort, DOWN);
  const device = await open(options, { gateway: relay.gateway });
  enqueueEach(device, readings);
  await until(() => relay.frames.length > 0);
  await device.close();
}

async function drain(options, more = {}) {
  const device = await open(options, more);
  expect(await device.flush()).toBe(true);
  await device.close();
  return device;
}

test("restarts in an outage resend the same frames and stay inside the window", async () => {
  const { options, stored } = await provision(waybill);
  using relay = await startRelay(waybill.udpPort, (direction) => (direction === "up" ? CLEAR() : DOWN()));
  for (const run of range(5)) {
    const device = await open(options, { gateway: relay.gateway });
    enqueueEach(device, numbered(20, 20 * run));
    const before = relay.frames.length;
    await until(() => relay.frames.length > before + 80);
    expect(await device.flush({ signal: AbortSignal.timeout(1) })).toBe(false);
    await device.close();
  }
  expect([relay.sequences(), relay.reused()]).toEqual([range(33), []]);
  await expect(openDevice(options)).rejects.toEqual(failure("spool_not_empty"));
  await drain(options);
  expect(await stored()).toEqual(range(100));
});

test("a full workspace loses nothing and sets nothing aside", async () => {
  const { options, workspace, stored } = await provision(waybill, { limits: { max_pending: 5, outage_reserve: 0 } });
  await using receiver = startReceiver();
  const destination = await workspace.createDestination(receiver, { limits: { rate_per_second: 200 } });
  await workspace.post(`/v1/destinations/${destination.id}/pause`);
  using relay = await startRelay(waybill.udpPort);
  // A gateway looks at ten copies of a frame in a second. Far faster resends would let only the newest frames through.
  const device = await open(options, { gateway: relay.gateway, resendMs: 50 });
  enqueueEach(device, numbered(80));
  await until(() => relay.frames.length > 200 && device.pending === 75);
  await workspace.post(`/v1/destinations/${destination.id}/resume`);
  await device.flush();
  await device.close();
  expect([await stored(), device.setAside]).toEqual([range(80), []]);
});

test("a batch that waits for room is not set aside while smaller frames would fit", async () => {
  const { options, workspace, stored } = await provision(waybill, { limits: { max_pending: 100, outage_reserve: 0 } });
  await using receiver = startReceiver();
  const { id } = await workspace.createDestination(receiver, { batch: { max_events: 100 } });
  await workspace.post(`/v1/destinations/${id}/pause`);
  await workspace.post("/v1/events", { events: Array(20).fill({ type: "order.paid", payload: {} }) });
  const device = await open(options, { resendMs: 20, onSetAside() {} });
  device.enqueueBatch(numbered(90));
  enqueueEach(device, numbered(70, 90));
  // Unless the gateway holds later frames back, each round of resends gets one more of them in.
  const [{ id: deviceId }] = (await workspace.get("/v1/devices")).data;
  const lastRefused = async () => (await workspace.get(`/v1/devices/${deviceId}`)).last_refusal?.sequence;
  await until(async () => device.setAside.length > 0 || (await lastRefused()) >= 32);
  expect(device.setAside).toBeEmpty();
  await workspace.post(`/v1/destinations/${id}/resume`);
  await device.flush();
  await device.close();
  expect([await stored(), device.setAside]).toEqual([range(160), []]);
});

test("frames of an unpublished slot are set aside while the rest go on, and can be retried", async () => {
  const { options, workspace, profile_id, stored } = await provision(waybill);
  options.slots[1] = NUMBERED;
  const reported = [];
  const first = await open(options, { onSetAside: (frame) => reported.push(frame) });
  enqueueEach(first, numbered(3), { slot: 1 });
  enqueueEach(first, numbered(80, 3));
  await until(() => first.pending < 40);
  await first.close();

  const second = await drain(options, { onSetAside: (frame) => reported.push(frame) });
  expect(reported).toMatchObject(range(3).map((n) => ({ slot: 1, sequence: n, readings: [{ n }] })));
  expect([await stored(), second.setAside]).toEqual([range(80, 3), reported]);

  await workspace.put(`/v1/profiles/${profile_id}/slots/1`, NUMBERED);
  const third = await open(options);
  third.retrySetAside();
  await third.flush();
  await third.close();
  expect([await stored(), third.setAside]).toEqual([range(83), []]);
});

test("a long run of refused frames does not hold up another slot", async () => {
  const { options, stored } = await provision(waybill);
  options.slots[1] = NUMBERED;
  const device = await open(options, { onSetAside() {} });
  enqueueEach(device, numbered(40, 1000), { slot: 1 });
  enqueueEach(device, numbered(40));
  await until(async () => (await stored()).length === 40);
  expect(device.setAside).not.toBeEmpty();
  device.discardSetAside();
  expect(device.setAside).toBeEmpty();
  await device.close();
});

test("unsent readings survive a rotation", async () => {
  const { options, workspace, id, stored } = await provision(waybill);
  await spoolInOutage(options, numbered(50));
  const { credential } = await workspace.post(`/v1/devices/${id}/rotate`, {});
  await drain(options, { credential });
  expect(await stored()).toEqual(range(50));
});

test("a full spool refuses a whole batch, and its file stays bounded", async () => {
  const { options, stored } = await provision(waybill);
  const device = await open(options, { maxSpoolBytes: 8192 });
  expect(() => device.enqueueBatch(numbered(2000))).toThrow(failure("spool_full"));
  expect(device.pending).toBe(0);
  for (const round of range(20)) {
    enqueueEach(device, numbered(30, 30 * round));
    await device.flush();
    expect(statSync(join(options.stateDir, "spool")).size).toBeLessThan(2 * 8192 + 65_536);
  }
  await device.close();
  expect(await stored()).toEqual(range(600));
});

test("a write cut short is ignored, and a damaged line is reported while the rest is sent", async () => {
  const { options, stored } = await provision(waybill);
  const path = join(options.stateDir, "spool");
  await spoolInOutage(options, numbered(3));
  appendFileSync(path, '0badc0de {"op":"ad');
  await spoolInOutage(options, numbered(1, 3));
  const damaged = readFileSync(path, "utf8").replace("AAAAAQ==", "AAAACQ==");
  writeFileSync(path, damaged);

  const errors = [];
  await drain(options, { onError: (error) => errors.push(error) });
  expect([errors, await stored()]).toEqual([[failure("spool_damaged")], [0, 2, 3]]);
  expect(readFileSync(`${path}.damaged`, "utf8")).toBe(damaged);
});

test("files of format version 1 open", async () => {
  const { options, workspace, profile_id } = await provision(waybill);
  const credential = { wire_id: 7, root_secret: "07".repeat(32) };
  const { id } = await workspace.createDevice({ profile_id, credential });
  writeFileSync(
    join(options.stateDir, "counter-7"),
    '77192642 {"format":"waybill-counter","version":1,"wire_id":7,"next_sequence":12}\n',
  );
  const spool = [
    'fa2a43e5 {"format":"waybill-spool","version":1}',
    '5f7fc6e3 {"op":"add","id":0,"slot":0,"batch":false,"plaintext":"AAAAAA=="}',
    '022ebdbd {"op":"add","id":1,"slot":0,"batch":false,"plaintext":"AAAAAQ=="}',
    '6a9dc5ff {"op":"add","id":2,"slot":0,"batch":false,"plaintext":"AAAAAg=="}',
    '45234f15 {"op":"add","id":3,"slot":0,"batch":true,"plaintext":"AQAAAAM="}',
    '07ece161 {"op":"seal","id":2,"wire_id":7,"sequence":11}',
    '664f1c0e {"op":"aside","id":0}',
    '1ec1decb {"op":"remove","id":1}',
  ];
  writeFileSync(join(options.stateDir, "spool"), `${spool.join("\n")}\n`);
  using relay = await startRelay(waybill.udpPort);
  const device = await drain(options, { credential, gateway: relay.gateway });
  const { data } = await workspace.get(`/v1/devices/${id}/readings`);
  expect([data.map(({ values }) => values.n).sort(), relay.sequences()]).toEqual([
    [2, 3],
    [11, 12],
  ]);
  expect(device.setAside).toMatchObject([{ readings: [{ n: 0 }] }]);
});
