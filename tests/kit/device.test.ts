import { afterAll, expect, test } from "bun:test";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openDevice, RecordError } from "waybill/device";
import { checkedLine } from "../../src/kit/state-file.ts";
import { scratchFolder } from "../support/scratch.ts";
import { until } from "../support/until.ts";
import { noVectors, readingVectors } from "../support/vectors.ts";
import { startWaybill } from "../support/waybill.ts";
import { CLEAR, DOWN, startRelay } from "./relay.ts";
import { failure, NUMBERED, numbered, provision, range, UNLIMITED_DEVICES } from "./setup.ts";

const waybill = await startWaybill({ env: UNLIMITED_DEVICES });
afterAll(waybill.dispose);

const counterPath = ({ stateDir, credential }) => join(stateDir, `counter-${credential.wire_id}`);

async function sendOnce(options, reading = { n: 0 }, sendOptions = {}) {
  const device = await openDevice(options);
  return device.send(reading, sendOptions).finally(() => device.close());
}

test.skipIf(noVectors)("the client's frames equal the reference's byte for byte, and are committed", async () => {
  const workspace = await waybill.createWorkspace();
  using relay = await startRelay(waybill.udpPort);
  for (const { encoding, fields, slot, wire_id, root_secret, sequence, readings, batch, frame } of readingVectors) {
    const credential = { wire_id, root_secret };
    await workspace.createDevice({ profile_id: await workspace.createProfile({ encoding, fields }, slot), credential });
    const device = await openDevice({
      gateway: relay.gateway,
      credential,
      firstSequence: sequence,
      stateDir: scratchFolder(),
      slots: { [slot]: { encoding, fields } },
    });
    const results = batch ? await device.sendBatch(readings) : [await device.send(readings[0])];
    await device.close();
    expect(results).toMatchObject([{ status: "committed", sequence }]);
    expect(relay.frames.findLast(({ wireId }) => wireId === wire_id).hex).toBe(frame);
  }
});

test("the first client bootstraps, and the next carries on from its counter", async () => {
  const { options, stored, workspace, profile_id } = await provision(waybill);
  options.slots[0] = await workspace.get(`/v1/profiles/${profile_id}/slots/0`);
  expect(await sendOnce(options, { n: 7 })).toMatchObject({ status: "committed", sequence: 0, readings: 1 });
  expect(await sendOnce(options, { n: 8 }, { receipt: false })).toMatchObject({ status: "sent", sequence: 1 });
  await until(async () => (await stored()).length === 2);
  expect(readdirSync(options.stateDir)).toEqual([`counter-${options.credential.wire_id}`]);
});

test("a batch is split to fit, and one bad value sends none of it", async () => {
  const { options, stored } = await provision(waybill);
  const device = await openDevice({ ...options, maxFrameBytes: 426 });
  await expect(device.sendBatch([...numbered(150), { n: -1 }])).rejects.toThrow(RecordError);
  const results = await device.sendBatch(numbered(201));
  await device.close();
  expect(results).toMatchObject(
    [100, 100, 1].map((readings, sequence) => ({ status: "committed", readings, sequence })),
  );
  expect(await stored()).toEqual(range(201));
  await expect(device.send({ n: 0 })).rejects.toEqual(failure("closed"));
});

test("a batch that is dated by its order is not split", async () => {
  const { options } = await provision(waybill, { definition: { ...NUMBERED, sample_interval_ms: 1000 } });
  const device = await openDevice(options);
  await expect(device.sendBatch(numbered(256))).rejects.toThrow("at most 255");
  await device.close();
});

test("without receipts the same frame is sent a bounded number of times, and stored once", async () => {
  const { options, stored } = await provision(waybill);
  using relay = await startRelay(waybill.udpPort, (direction) => (direction === "up" ? [0] : []));
  const result = await sendOnce({ ...options, gateway: relay.gateway, attempts: 3, resendMs: 5 });
  expect(result).toEqual({ status: "unknown", attempts: 3, sequence: 0, readings: 1 });
  await until(async () => relay.frames.length === 3 && (await stored()).length > 0);
  expect([relay.sequences(), relay.reused(), await stored()]).toEqual([[0], [], [0]]);
});

test("no send runs more than 63 sequences ahead of an unanswered frame", async () => {
  const { options, stored } = await provision(waybill);
  using relay = await startRelay(waybill.udpPort, (_, { sequence }) => (sequence === 0 ? DOWN() : CLEAR()));
  const device = await openDevice({ ...options, gateway: relay.gateway, attempts: 100, resendMs: 20 });
  const sends = Promise.all(numbered(100).map((reading) => device.send(reading)));
  await until(async () => (await stored()).length >= 63);
  expect(relay.sequences()).toEqual(range(64));
  relay.network = CLEAR;
  await device.close();
  expect((await sends).map(({ status }) => status)).toEqual(Array(100).fill("committed"));
});

test.each(["short", "long".repeat(40)])("a state folder has one owner at a time (%#)", async (name) => {
  const { options } = await provision(waybill);
  options.stateDir = join(options.stateDir, name);
  const owner = await openDevice(options);
  await expect(openDevice(options)).rejects.toEqual(failure("in_use"));
  await owner.close();
  const contenders = await Promise.allSettled(range(2).map(() => openDevice(options)));
  expect(contenders.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  for (const { value } of contenders) await value?.close();
});

test("a damaged or lost counter never starts again from zero", async () => {
  const { options } = await provision(waybill);
  await sendOnce(options);
  await expect(openDevice({ ...options, firstSequence: 0 })).rejects.toEqual(failure("invalid_option"));
  const path = counterPath(options);
  for (const content of [readFileSync(path, "utf8").replace('"next_sequence":1', '"next_sequence":0'), ""]) {
    writeFileSync(path, content);
    await expect(openDevice(options)).rejects.toEqual(failure("counter_damaged"));
  }
  writeFileSync(path, checkedLine({ format: "waybill-counter", version: 2 }));
  await expect(openDevice(options)).rejects.toEqual(failure("newer_format"));
  rmSync(path);
  await expect(openDevice(options)).rejects.toEqual(failure("bootstrap_refused"));
  await expect(openDevice({ ...options, url: undefined })).rejects.toEqual(failure("counter_missing"));
});

test("the sequence never wraps", async () => {
  const { options } = await provision(waybill);
  expect(await sendOnce({ ...options, firstSequence: 2 ** 32 - 1 })).toMatchObject({ status: "committed" });
  await expect(sendOnce(options)).rejects.toEqual(failure("counter_exhausted"));
});

test("a bad option is named, and a secret is not repeated", async () => {
  const { options } = await provision(waybill);
  const root_secret = options.credential.root_secret.slice(1);
  for (const [change, message] of [
    [{ credential: { wire_id: 1, root_secret } }, /^credential.root_secret: Must be 64 hex digits$/],
    [{ credential: root_secret }, /^credential: Must be given[\w ,]+root_secret$/],
    [{ gateway: "udp://127.0.0.1" }, /^gateway must/],
    [{ slots: { 16: NUMBERED } }, /0 to 15/],
    [{ atempts: 1 }, /atempts/],
  ]) {
    await expect(openDevice({ ...options, ...change })).rejects.toThrow(message);
  }
});
