import { afterAll, expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { THERMOMETER } from "../../support/client.ts";
import { startReceiver } from "../../support/receiver.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { noVectors, readingVectors } from "../../support/vectors.ts";
import { startWaybill } from "../../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);

const FAST = { limits: { concurrency: 8, rate_per_second: 200 } };

async function fleetOfOne(receiver, definition = THERMOMETER, destinationFields = FAST) {
  const ws = await wb.createWorkspace();
  const profile_id = await ws.createProfile(definition);
  const device = await ws.createDevice({ profile_id, name: "cold-room-3", external_id: "0042" });
  const destination = await ws.createDestination(receiver, destinationFields);
  return { ws, device, destination, udp: await wb.udp(), frame: framesOf(device.credential, definition) };
}

test("a frame becomes a receipt, a reading and a signed webhook", async () => {
  await using receiver = startReceiver();
  const { ws, device, destination, udp, frame } = await fleetOfOne(receiver);
  await udp.confirm(frame(43, { temperature: 4.2 }));
  const { data: readings } = await ws.get(`/v1/devices/${device.id}/readings`);
  await receiver.waitFor(1);

  const [{ headers, body, json }] = receiver.requests;
  expect(json).toEqual({
    id: readings[0].event_id,
    type: "telemetry.received",
    version: 1,
    workspace_id: ws.id,
    timestamp: readings[0].timestamp,
    received_at: readings[0].timestamp,
    time_source: "transaction",
    device_id: device.id,
    device_name: "cold-room-3",
    device_external_id: "0042",
    resource: { type: "device", id: device.id, version: 43 * 256 },
    correlation_id: json.id,
    payload: { temperature: 4.2 },
  });
  expect(new Webhook(destination.secret).verify(body, headers)).toEqual(json);
  expect(headers["x-struct-signature"]).toBe(
    `sha256=${createHmac("sha256", destination.secret).update(body).digest("hex")}`,
  );
});

test("a batch gives one event for each record, spaced by the sample interval", async () => {
  await using receiver = startReceiver();
  const { udp, frame } = await fleetOfOne(receiver, { ...THERMOMETER, sample_interval_ms: 60_000 });
  await udp.confirm(frame(1, [{ temperature: 1 }, { temperature: 2 }, { temperature: 3 }]));
  await receiver.waitFor(3);
  const events = receiver.accepted.toSorted((a, b) => a.resource.version - b.resource.version);
  expect(events.map((event) => [event.resource.version, event.payload.temperature])).toEqual([
    [256, 1],
    [257, 2],
    [258, 3],
  ]);
  expect(events.map((event) => Date.parse(events[2].timestamp) - Date.parse(event.timestamp))).toEqual([
    120_000, 60_000, 0,
  ]);
  expect(new Set(events.map((event) => event.correlation_id)).size).toBe(1);
});

test("a frame that asks for no receipt is stored in silence", async () => {
  await using receiver = startReceiver();
  const { udp, frame } = await fleetOfOne(receiver);
  udp.send(frame(0, { temperature: 1 }, { wantsReceipt: false }));
  await udp.confirm(frame(1));
  await receiver.waitFor(2);
  expect(udp.replies).toEqual([frame(1).receipt]);
});

test("a NUL in one frame of a group harms none of them", async () => {
  await using receiver = startReceiver();
  const definition = { encoding: "bitpacked-v1", fields: [{ name: "firmware", type: "string", maxBytes: 16 }] };
  const { ws, device, udp, frame } = await fleetOfOne(receiver, definition);
  const texts = Array.from({ length: 20 }, (_, index) => ["fw7\u0000x", '"\\\n{,}', "NULL"][index - 7] ?? `fw${index}`);
  for (const [sequence, firmware] of texts.entries()) udp.send(frame(sequence, { firmware }));
  await receiver.waitFor(20);
  await until(() => udp.replies.length === 20);
  expect(receiver.accepted.map((event) => event.payload.firmware).sort()).toEqual(texts.toSorted());
  const { data } = await ws.get(`/v1/devices/${device.id}/readings`);
  expect(data.map((reading) => reading.values.firmware).sort()).toEqual(texts.toSorted());
});

test("a failed sensor read arrives as null beside the good field", async () => {
  await using receiver = startReceiver();
  const fields = [
    { name: "temperature", type: "float32" },
    { name: "battery", type: "uint8" },
  ];
  const { udp, frame } = await fleetOfOne(receiver, { encoding: "legacy-le-v1", fields });
  await udp.confirm(frame(0, Buffer.from("0000c07f63", "hex")));
  await receiver.waitFor(1);
  expect(receiver.accepted[0].payload).toEqual({ temperature: null, battery: 99 });
});

test("a 64-bit field keeps its digits, and a rule compares them exactly", async () => {
  await using receiver = startReceiver();
  const definition = { encoding: "bitpacked-v1", fields: [{ name: "count", type: "uint", width: 64 }] };
  const rule = { key: "count", operator: ">", value: JSON.rawJSON("9007199254740992") };
  const { ws, device, udp, frame } = await fleetOfOne(receiver, definition, { rule });
  await udp.confirm(frame(0, Buffer.from("0020000000000000", "hex")));
  await udp.confirm(frame(1, Buffer.from("0020000000000001", "hex")));
  await receiver.waitFor(1);
  expect(receiver.requests[0].body).toEndWith('"payload":{"count":{"$integer":"9007199254740993"}}}');
  expect((await ws.call("GET", `/v1/devices/${device.id}/readings`)).text).toContain("9007199254740993");
  expect((await ws.get("/v1/deliveries?status=skipped")).data).toHaveLength(1);
});

test.skipIf(noVectors)("the reference's frames pass through the socket to a receiver, with its receipts", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  await ws.createDestination(receiver, FAST);
  const udp = await wb.udp();
  const devices = [];
  for (const { encoding, fields, slot, wire_id, root_secret, frame, receipt } of readingVectors) {
    const profile_id = await ws.createProfile({ encoding, fields }, slot);
    devices.push(await ws.createDevice({ profile_id, credential: { wire_id, root_secret } }));
    await udp.confirm({ bytes: Buffer.from(frame, "hex"), receipt });
  }
  expect(udp.replies).toEqual(readingVectors.map((vector) => vector.receipt));

  await receiver.waitFor(readingVectors.flatMap((vector) => vector.readings).length);
  for (const [index, { fields, readings }] of readingVectors.entries()) {
    const events = receiver.accepted.filter((event) => event.device_id === devices[index].id);
    events.sort((a, b) => a.resource.version - b.resource.version);
    expect(events).toHaveLength(readings.length);
    for (const [place, reading] of readings.entries()) {
      for (const { name, type, precision } of fields) {
        const value = events[place].payload[name];
        if (type === "fixed") expect(Math.abs(value - reading[name])).toBeLessThanOrEqual(precision / 1e6);
        else expect(value).toEqual(reading[name]);
      }
    }
  }
});
