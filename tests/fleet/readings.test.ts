import { expect, test } from "bun:test";
import { parse } from "csv-parse/sync";
import { afterDays } from "../maintenance/cleaning.ts";
import { THERMOMETER } from "../support/client.ts";
import { framesOf } from "../support/udp.ts";
import { allPages, sharedWaybill } from "./support.ts";

const wb = sharedWaybill();
const START = Date.UTC(2024, 0, 1) / 1000;
const at = (seconds) => new Date((START + seconds) * 1000).toISOString();

const TIMED = {
  encoding: "bitpacked-v1",
  fields: [
    { name: "timestamp", type: "uint", width: 32 },
    { name: "level", type: "int", width: 16 },
  ],
  time_field: { name: "timestamp", unit: "s" },
};

async function deviceWith(definition, readings) {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const device = await ws.createDevice({ profile_id: await ws.createProfile(definition) });
  const frame = framesOf(device.credential, definition);
  for (let start = 0; start < readings.length; start += 150) {
    await udp.confirm(frame(start, readings.slice(start, start + 150)));
  }
  return { ws, udp, device, path: `/v1/devices/${device.id}/readings` };
}

const levels = (count, secondsOf = (index) => index) =>
  Array.from({ length: count }, (_, level) => ({ timestamp: START + secondsOf(level), level }));

test("pages hold each reading once, also where many share a time, and a range leaves out its end", async () => {
  const { ws, path } = await deviceWith(
    TIMED,
    levels(12, (index) => Math.floor(index / 4)),
  );
  const read = async (query) => (await allPages(ws, `${path}?limit=3&${query}`)).map(({ values }) => values.level);
  expect(await read("")).toEqual([11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
  expect(await read(`order=oldest&from=${at(1)}&to=${at(2)}`)).toEqual([4, 5, 6, 7]);
  expect(await read("from=0001-01-01T00:00:00Z&to=9999-01-01T00:00:00Z")).toHaveLength(12);
  for (const query of ["from=yesterday", "cursor=W10"])
    expect((await ws.call("GET", `${path}?${query}`)).status).toBe(400);
});

test("digits and text survive in the list, the chart and the CSV, where no text is a formula", async () => {
  const fields = [
    { name: "count", type: "int", width: 64 },
    { name: "tiny", type: "float64" },
    { name: "open", type: "boolean" },
    { name: "note", type: "string", maxBytes: 16 },
    { name: "raw", type: "bytes", maxBytes: 2 },
  ];
  const values = [
    { count: { $integer: "9007199254740993" }, tiny: 5e-324, open: true, note: "=1+1", raw: { $bytes: "1e10" } },
    { count: { $integer: "-5" }, tiny: -1.7e308, open: false, note: "a\0\n\\u0000", raw: { $bytes: "00" } },
  ];
  const { ws, udp, device, path } = await deviceWith({ encoding: "bitpacked-v1", fields }, values);
  const bits = [{ name: "door", bit: 0 }];
  const legacy = { encoding: "legacy-le-v1", fields: [{ name: "alarm", type: "flags", bits }] };
  await ws.put(`/v1/profiles/${device.profile_id}/slots/1`, legacy);
  await udp.confirm(framesOf(device.credential, legacy)(1, { alarm: { door: true } }, { slot: 1 }));

  const { data } = await ws.get(`${path}?order=oldest`);
  expect(data.map((reading) => reading.values)).toEqual([...values, { alarm: { door: true } }]);
  const own = data.map(({ timestamp, event_id }) => [timestamp, event_id]);
  const trailing = data.map(({ received_at }) => [received_at, "transaction", "false"]);
  expect(parse(await ws.get(`${path}.csv`), { bom: true })).toEqual([
    [
      "timestamp",
      "event_id",
      "count",
      "tiny",
      "open",
      "note",
      "raw",
      "alarm.door",
      "received_at",
      "time_source",
      "late",
    ],
    [...own[0], "9007199254740993", "5e-324", "true", "'=1+1", "0x1e10", "", ...trailing[0]],
    [...own[1], "-5", "-1.7e+308", "false", "a\0\n\\u0000", "0x00", "", ...trailing[1]],
    [...own[2], "", "", "", "", "", "true", ...trailing[2]],
  ]);

  const point = async (field) => (await ws.get(`${path}/series?points=1&field=${field}`)).points[0];
  expect(await point("count")).toMatchObject({ count: 2, min: -5, max: 2 ** 53 });
  expect(await point("tiny")).toMatchObject({ min: -1.7e308, max: 5e-324 });
  expect(await point("open")).toMatchObject({ mean: 0.5 });
  expect((await ws.call("GET", `${path}/series?field=note`)).status).toBe(400);
});

test("a long history is exported whole, and charted in steps that keep its extremes", async () => {
  const { ws, path } = await deviceWith(TIMED, levels(2000));
  const rows = parse(await ws.get(`${path}.csv`), { bom: true, columns: true });
  expect(rows.map((row) => Number(row.level))).toEqual([...Array(2000).keys()]);
  expect(rows[5]).toMatchObject({ timestamp: at(5), "values.timestamp": String(START + 5) });

  expect(await ws.get(`${path}/series?points=2&from=${at(1000)}`)).toMatchObject({
    field: "level",
    fields: ["level"],
    sampled: false,
    points: [
      { timestamp: at(1000), count: 500, min: 1000, mean: 1249.5, max: 1499 },
      { timestamp: at(1500), count: 500, min: 1500, mean: 1749.5, max: 1999 },
    ],
  });
});

test("a chart says when a step held more readings than it read", async () => {
  const { ws, path } = await deviceWith(
    TIMED,
    levels(100, () => 0),
  );
  expect(await ws.get(`${path}/series?points=1000`)).toMatchObject({ sampled: true, points: [{ count: 51 }] });
});

test("readings past the workspace's retention are gone from every view", async () => {
  const { ws, udp, device, path } = await deviceWith(THERMOMETER, [{ temperature: 1 }]);
  await wb.advanceClock(29 * 86_400_000);
  await udp.confirm(framesOf(device.credential)(1, { temperature: 2 }));
  expect((await ws.get(path)).data).toHaveLength(2);

  await wb.advanceClock(2 * 86_400_000);
  expect((await ws.get(path)).data).toMatchObject([{ values: { temperature: 2 } }]);
  expect((await ws.get(`${path}/series`)).points).toMatchObject([{ min: 2 }]);
  expect(parse(await ws.get(`${path}.csv`), { bom: true, columns: true })).toMatchObject([{ temperature: "2" }]);
});

test("a deleted device's readings are cleaned when their retention ends", async () => {
  const { ws, device } = await deviceWith(THERMOMETER, [{ temperature: 1 }]);
  await ws.patch("/v1/workspace", { reading_retention_seconds: 40 * 86_400 });
  const stored = async () => [
    (await wb.sql`select from device_labels where device_id = ${device.id}`).length,
    (await wb.sql`select from readings where device_id = ${device.id}`).length,
  ];
  await ws.delete(`/v1/devices/${device.id}`);
  expect(await stored()).toEqual([1, 0]);
  await afterDays(wb, 32);
  expect(await stored()).toEqual([0, 1]);
  await afterDays(wb, 9);
  expect(await stored()).toEqual([0, 0]);
});
