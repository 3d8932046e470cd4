import { afterAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { THERMOMETER } from "../../support/client.ts";
import { countReadings } from "../../support/history.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);

async function newDevice(server = wb) {
  const ws = await server.createWorkspace();
  const device = await ws.createDevice();
  const udp = await server.udp();
  const path = `/v1/devices/${device.id}`;
  /** Sends frames and waits until the gateway has dealt with them all. */
  async function offer(...frames) {
    const before = await server.frames();
    for (const frame of frames) udp.send(frame);
    await until(async () => (await server.frames()) === before + frames.length);
  }
  const stored = async () => (await ws.get(`${path}/readings?limit=1000`)).data.length;
  const refusal = async () => (await ws.get(path)).last_refusal;
  return { ws, device, path, udp, offer, stored, refusal, frame: framesOf(device.credential) };
}

test("a flipped, cut or extended frame gives silence, no row and no trace", async () => {
  const { ws, path, udp, offer, stored, frame } = await newDevice();
  await ws.post(`${path}/capture`, {});
  const before = await ws.get(path);
  const { bytes } = frame(7);
  const flipped = Array.from({ length: bytes.length * 8 }, (_, bit) =>
    bytes.map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)),
  );
  const cut = Array.from({ length: bytes.length - 1 }, (_, length) => bytes.slice(0, length + 1));
  const extended = [1, 16, 1173, 1174, 5000].map((extra) => Buffer.concat([bytes, Buffer.alloc(extra)]));
  for (const some of [flipped.slice(0, 100), flipped.slice(100), cut, extended]) await offer(...some);

  expect(await stored()).toBe(0);
  expect(await ws.get(path)).toEqual(before);
  expect(await wb.count("captures")).toBe(0);
  await udp.confirm(frame(7));
  expect(udp.replies).toHaveLength(1);
});

test("the same frame twice gives one reading, one event and two equal receipts", async () => {
  const { udp, stored, frame, ws, path } = await newDevice();
  await udp.confirm(frame(0));
  const { last_seen_at } = await ws.get(path);
  await udp.confirm(frame(0));
  expect(udp.replies).toEqual([frame(0).receipt, frame(0).receipt]);
  expect(await stored()).toBe(1);
  expect(await countReadings(ws)).toBe(1);
  expect((await ws.get(path)).last_seen_at).toBe(last_seen_at);
});

test("a sequence used again for other content is a conflict, which calls for rotation", async () => {
  const { udp, offer, refusal, frame } = await newDevice();
  await offer(...Array.from({ length: 31 }, (_, sequence) => frame(sequence)));
  await offer(frame(0, { temperature: 9 }));
  await udp.confirm(frame(31));
  expect(udp.replies).toHaveLength(32);
  expect(await refusal()).toMatchObject({ reason: "conflict", advice: expect.stringMatching(/rotate/i) });
});

test("each refusal is recorded with its reason, and leaves the sequence free", async () => {
  const { ws, path, udp, offer, refusal, stored, frame } = await newDevice();
  await udp.confirm(frame(100));
  const refused = {
    unknown_slot: frame(101, { temperature: 1 }, { slot: 3 }),
    wrong_length: frame(101, Uint8Array.of(0)),
    bad_value: frame(101, Uint8Array.of(0xff, 0xe0)),
    stale: frame(36),
  };
  for (const [reason, bad] of Object.entries(refused)) {
    await offer(bad);
    expect((await refusal()).reason).toBe(reason);
  }
  await ws.patch(path, { enabled: false });
  await offer(frame(101));
  expect((await refusal()).reason).toBe("revoked");
  await ws.patch(path, { enabled: true });
  await udp.confirm(frame(37));
  await udp.confirm(frame(101));
  expect(udp.replies).toHaveLength(3);
  expect(await stored()).toBe(3);
});

test("a slot works the moment that it is published", async () => {
  const { ws, device, udp, offer, stored, frame } = await newDevice();
  const inSlot5 = frame(0, { temperature: 1 }, { slot: 5 });
  await offer(inSlot5);
  await ws.put(`/v1/profiles/${device.profile_id}/slots/5`, THERMOMETER);
  await udp.confirm(inSlot5);
  expect(await stored()).toBe(1);
});

test("a wire ID that is deleted and imported with another root works at once, and the old root no longer", async () => {
  const { ws, device, path, udp, offer, frame } = await newDevice();
  await udp.confirm(frame(0));
  await ws.delete(path);
  const credential = { wire_id: device.credential.wire_id, root_secret: "ab".repeat(32) };
  await ws.createDevice({ credential });
  await udp.confirm(framesOf(credential)(0));
  await offer(frame(1));
  await udp.confirm(framesOf(credential)(2));
  expect(udp.replies).toHaveLength(3);
});

test("the stored window agrees with a model, however frames fall into groups", async () => {
  const step = fc.record({
    move: fc.oneof(fc.integer({ min: -70, max: 2 }), fc.integer({ min: -2, max: 20 })),
    temperature: fc.nat(1),
  });
  const { udp, offer, stored, frame } = await newDevice();
  const accepted = new Map();
  const receipts = [];
  for (const group of await fc.sample(fc.array(step, { minLength: 1, maxLength: 4 }), { seed: 7, numRuns: 70 })) {
    const frames = group.map(({ move, temperature }) => {
      const highest = Math.max(-1, ...accepted.keys());
      const sequence = Math.max(0, highest + move);
      const made = frame(sequence, { temperature });
      if (highest - sequence < 64 && (accepted.get(sequence) ?? temperature) === temperature) {
        accepted.set(sequence, temperature);
        receipts.push(made.receipt);
      }
      return made;
    });
    await offer(...frames);
  }
  await until(() => udp.replies.length >= receipts.length);
  expect(udp.replies).toEqual(receipts);
  expect(await stored()).toBe(accepted.size);
});

test("a device over its rate is refused, and replays of its frames don't put it there", async () => {
  await using limited = await startWaybill({ env: { WAYBILL_DEVICE_RATE_PER_SECOND: "1", WAYBILL_DEVICE_BURST: "5" } });
  const { udp, offer, refusal, stored, frame } = await newDevice(limited);
  await offer(...Array(150).fill(frame(0)));
  for (const sequence of [1, 2, 3, 4]) await udp.confirm(frame(sequence));
  expect(await refusal()).toBeNull();

  await offer(...Array.from({ length: 60 }, (_, index) => frame(5 + index)));
  expect((await refusal()).reason).toBe("rate");
  expect(await stored()).toBe(65 - (await limited.frames("rate")));
});

test("a refused frame is a sign of life once, and its copies are none", async () => {
  const { device, offer, frame } = await newDevice();
  const times = async () => (await wb.sql`select heard_ms, refused_ms from refusals where device_id = ${device.id}`)[0];
  await offer(frame(0, Uint8Array.of(0)));
  const first = await times();
  await wb.advanceClock(60_000);
  await offer(frame(0, Uint8Array.of(0)));
  expect(first.heard_ms).toBe(first.refused_ms);
  expect((await times()).heard_ms).toBe(first.heard_ms);
});
