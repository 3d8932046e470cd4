import { expect, test } from "bun:test";
import { THERMOMETER } from "../support/client.ts";
import { allPages, sharedWaybill } from "./support.ts";

const wb = sharedWaybill();

test("profiles are listed by name, renamed, and deleted once no device uses them", async () => {
  const ws = await wb.createWorkspace();
  const [pump] = await Promise.all(["pump", "door", "door"].map((name) => ws.post("/v1/profiles", { name })));
  expect((await allPages(ws, "/v1/profiles?limit=1")).map(({ name }) => name)).toEqual(["door", "door", "pump"]);

  const path = `/v1/profiles/${pump.id}`;
  await ws.put(`${path}/slots/3`, THERMOMETER);
  const device = await ws.createDevice({ profile_id: pump.id });
  expect(await ws.patch(path, { name: "valve" })).toMatchObject({
    name: "valve",
    device_count: 1,
    slots: [{ slot: 3 }],
  });
  expect(await ws.call("DELETE", path)).toMatchObject({ status: 409, body: { code: "profile_in_use" } });

  await ws.delete(`/v1/devices/${device.id}`);
  await ws.delete(path);
  expect((await ws.call("GET", path)).status).toBe(404);
});

test("a slot takes the same definition again, however it is written, and no other", async () => {
  const ws = await wb.createWorkspace();
  const path = `/v1/profiles/${await ws.createProfile()}/slots/15`;
  const level = { name: "level", type: "uint", width: 12, max: 4000 };
  const heat = { name: "heat", type: "fixed", min: 0, max: 10, precision: 0.5 };
  const first = await ws.put(path, { encoding: "bitpacked-v1", fields: [level, heat] });
  expect(first).toMatchObject({ slot: 15, record_bytes: 3, frame_bytes: 28, fields: [level, heat] });

  const respelt = [
    { max: "4000", width: 12, type: "uint", name: "level" },
    { clamp: false, ...heat },
  ];
  expect(await ws.put(path, { fields: respelt, encoding: "bitpacked-v1" })).toEqual(first);
  for (const other of [
    { fields: [heat, level] },
    { fields: [level, { ...heat, clamp: true }] },
    { fields: [level, heat], sample_interval_ms: 1000 },
  ]) {
    expect((await ws.call("PUT", path, { encoding: "bitpacked-v1", ...other })).status).toBe(409);
  }
  expect(await ws.get(path)).toEqual(first);
  expect((await ws.get("/v1/audit?action=slot.published")).data).toHaveLength(2);
});

test("of rival definitions for one slot exactly one is published", async () => {
  const ws = await wb.createWorkspace();
  const path = `/v1/profiles/${await ws.createProfile()}/slots/1`;
  const rivals = ["a", "b", "c", "d"].map((name) => ({ encoding: "legacy-le-v1", fields: [{ name, type: "uint8" }] }));
  const answers = await Promise.all(rivals.map((definition) => ws.call("PUT", path, definition)));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
});

test("a label with NUL is kept, and a bad number or definition is refused", async () => {
  const ws = await wb.createWorkspace();
  const slots = `/v1/profiles/${await ws.createProfile()}/slots`;
  const fields = [{ name: "mode", type: "enum", values: ["a\0b", "é"] }];
  await ws.put(`${slots}/1`, { encoding: "bitpacked-v1", fields });
  expect((await ws.get(slots)).data[1].fields).toEqual(fields);

  for (const slot of ["16", "-1", "x"])
    expect((await ws.call("PUT", `${slots}/${slot}`, THERMOMETER)).status).toBe(400);
  expect((await ws.call("PUT", `${slots}/2`, { encoding: "legacy-le-v1", fields })).status).toBe(400);
  expect((await ws.call("GET", `${slots}/2`)).status).toBe(404);
});
