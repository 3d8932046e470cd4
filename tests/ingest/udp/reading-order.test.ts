import { afterAll, expect, test } from "bun:test";
import { THERMOMETER } from "../../support/client.ts";
import { startReceiver } from "../../support/receiver.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);

const [MINUTE, HOUR] = [60_000, 3_600_000];
const fields = [
  { name: "at", type: "float64" },
  { name: "celsius", type: "int", width: 16 },
];
const timedIn = (unit) => ({ encoding: "bitpacked-v1", fields, time_field: { name: "at", unit } });
const TIMED = timedIn("ms");

async function startScene(definition = TIMED) {
  const receiver = startReceiver();
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const destination = await ws.createDestination(receiver, { limits: { concurrency: 8, rate_per_second: 200 } });
  const device = await ws.createDevice({ profile_id: await ws.createProfile(definition) });
  return {
    ws,
    device,
    destination,
    path: `/v1/devices/${device.id}`,
    /** Sends one reading, and gives the envelope that the receiver gets. */
    async send(sequence, at, { celsius = 0, credential = device.credential, port = undefined } = {}) {
      const before = receiver.accepted.length;
      await udp.confirm(framesOf(credential, definition)(sequence, { at, celsius }), port);
      await until(() => receiver.accepted.length > before);
      return receiver.accepted.at(-1);
    },
    [Symbol.asyncDispose]: () => receiver[Symbol.asyncDispose](),
  };
}

function expectRising(...events) {
  const versions = events.map((event) => event.resource.version);
  expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
  expect(versions[0]).toBeGreaterThanOrEqual(0);
}

test("a buffered reading is late, and does not replace the live one", async () => {
  await using scene = await startScene();
  const now = Date.now();
  const live = await scene.send(0, now, { celsius: 12 });
  const buffered = await scene.send(1, now - 3 * HOUR, { celsius: 4 });
  const bufferedNext = await scene.send(2, now - 2 * HOUR, { celsius: 5 });
  expect(live).not.toHaveProperty("late");
  expect(buffered).toMatchObject({ late: true, time_source: "time_field" });
  expect(Date.parse(buffered.timestamp)).toBe(now - 3 * HOUR);
  expect(Date.parse(buffered.received_at)).toBeGreaterThanOrEqual(now);
  expectRising(buffered, bufferedNext, live);

  const { timestamp, received_at, time_source, late } = buffered;
  const { data } = await scene.ws.get(`${scene.path}/readings`);
  expect(data).toMatchObject([{ late: false }, { late }, { timestamp, received_at, time_source, late }]);
  expect((await scene.ws.get(`/v1/events/${buffered.id}`)).reading).toMatchObject({ received_at, time_source, late });
  expect(await scene.ws.get(`${scene.path}/readings.csv`)).toContain(`${received_at},time_field,true`);
});

test("a newer reading wins whatever its sequence, and times that are not believed go by sequence", async () => {
  await using scene = await startScene();
  const now = Date.now();
  const unset = await scene.send(30, 5000);
  const first = await scene.send(20, now - 2);
  const second = await scene.send(10, now - 1);
  const aheadLater = await scene.send(32, now + 9 * HOUR);
  const aheadEarlier = await scene.send(31, now + 10 * HOUR);
  const corrected = await scene.send(11, now);
  expectRising(unset, first, second, aheadEarlier, aheadLater, corrected);
  for (const event of [unset, aheadEarlier, aheadLater]) {
    expect(event).toMatchObject({ time_source: "transaction", timestamp: event.received_at });
  }
  expect([unset, first, second, aheadEarlier, aheadLater, corrected].filter((event) => event.late)).toEqual([]);
});

test("the order holds across a rotation, two processes and a deletion", async () => {
  await using scene = await startScene();
  await using other = await startWaybill({ database: wb.database });
  const now = Date.now();
  const first = await scene.send(5, now - 3);
  const { credential } = await scene.ws.post(`${scene.path}/rotate`, { grace_seconds: 3600 });
  const late = await scene.send(0, now - HOUR, { credential, port: other.udpPort });
  const second = await scene.send(1, now - 2, { credential });
  const onOldKey = await scene.send(6, now, { port: other.udpPort });
  const lateAgain = await scene.send(2, now - 1, { credential });
  const undated = await scene.send(2 ** 32 - 1, 0, { credential });
  expect([late.late, lateAgain.late]).toEqual([true, true]);
  expectRising(late, first, second, onOldKey, undated);
  expectRising(lateAgain, onOldKey);

  await scene.ws.delete(scene.path);
  const again = await scene.ws.createDevice({ id: scene.device.id, profile_id: scene.device.profile_id });
  expectRising(undated, await scene.send(0, 0, { credential: again.credential }));
});

test("the first dated reading is above every version that the sequence gave", async () => {
  await using scene = await startScene();
  const undated = await scene.send(4_000_000_001, 0);
  expect(undated.resource.version).toBe(4_000_000_001 * 256);
  expectRising(undated, await scene.send(4_000_000_000, Date.now()));
});

test.each([
  [
    "seconds for milliseconds",
    "ms",
    (now) => Math.floor(now / 1000),
    'looks like seconds, but the slot\'s unit is "ms"',
  ],
  ["milliseconds for seconds", "s", (now) => now, "looks like milliseconds"],
  ["a clock that was never set", "s", () => 42, "1970-01-01, so it was probably never set"],
  ["another epoch", "s", (now) => (now - Date.UTC(2000, 0, 1)) / 1000, "count from 2000"],
  ["local time", "ms", (now) => now + 9 * HOUR, "9 hours ahead. It probably sends local time"],
  ["a fast clock", "ms", (now) => now + 20 * MINUTE, "minutes ahead. Set it"],
  ["a wrong field", "s", () => 1e308, "no Unix time"],
])("the clock check names %s, until the clock is right", async (_name, unit, timeAt, cause) => {
  await using scene = await startScene(timedIn(unit));
  const diagnosis = () => scene.ws.get(`${scene.path}/diagnosis`);
  const clock = async () => (await diagnosis()).checks.find(({ name }) => name === "clock");
  expect((await clock()).state).toBe("unknown");

  expect((await scene.send(0, timeAt(Date.now()))).time_source).toBe("transaction");
  expect(await clock()).toMatchObject({ state: "problem", text: expect.stringContaining(cause) });
  expect((await diagnosis()).next_step.code).toBe("wrong_clock");

  const slightlyAhead = (Date.now() + 4 * MINUTE) / (unit === "s" ? 1000 : 1);
  expect((await scene.send(1, slightlyAhead)).time_source).toBe("time_field");
  expect((await clock()).state).toBe("ok");
});

test("the clock check tells of late readings, and passes a device that sends no time", async () => {
  await using scene = await startScene();
  const clockOf = async ({ id }) => (await scene.ws.get(`/v1/devices/${id}/diagnosis`)).checks.at(-1);
  await scene.send(0, Date.now());
  await scene.send(1, Date.now() - HOUR);
  expect(await clockOf(scene.device)).toMatchObject({ state: "unknown", text: expect.stringContaining("set back") });
  const undated = await scene.ws.createDevice({ profile_id: await scene.ws.createProfile(THERMOMETER) });
  expect(await clockOf(undated)).toMatchObject({ name: "clock", state: "ok" });
});
