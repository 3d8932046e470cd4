import { afterAll, expect, test } from "bun:test";
import { THERMOMETER } from "../support/client.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);
const ws = await wb.createWorkspace();

test("a migrated device keeps an ID that has no UUID version", async () => {
  const id = "11111111-2222-0333-4444-55555555555a";
  await ws.createDevice({ id: id.toUpperCase() });
  expect(await ws.get(`/v1/devices/${id}`)).toMatchObject({ id });
  for (const bad of [`${id}0`, `${id}\n`, id.replace("a", "g")]) {
    expect((await ws.call("GET", `/v1/deliveries?device_id=${encodeURIComponent(bad)}`)).status).toBe(400);
  }
});

test("a slot's timing options may be null, which is the same as leaving them out", async () => {
  const path = `/v1/profiles/${await ws.createProfile()}/slots`;
  const withNulls = { ...THERMOMETER, sample_interval_ms: null, time_field: null };
  expect(await ws.put(`${path}/0`, withNulls)).toEqual(await ws.put(`${path}/0`, THERMOMETER));
  expect(await ws.put(`${path}/1`, withNulls)).toEqual(await ws.put(`${path}/1`, THERMOMETER));
});

test("an unknown field type is answered with one plain list", async () => {
  const definition = { encoding: "legacy-le-v1", fields: [{ name: "level", type: "double" }] };
  const { body } = await ws.call("PUT", `/v1/profiles/${await ws.createProfile()}/slots/1`, definition);
  expect(body.errors[0].message).toBe('must be "float32" or "int32" or "uint8" or "boolean" or "flags" or "char"');
});
