import { expect, test } from "bun:test";
import { deliveriesOf } from "../support/history.ts";
import { startReceiver } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { allPages, refusalOf, sharedWaybill } from "./support.ts";

const wb = sharedWaybill();

test("a credential is shown once, works at once, and the device shows its use", async () => {
  const ws = await wb.createWorkspace();
  const { credential, ...device } = await ws.createDevice({ external_id: "0042", expected_interval_seconds: 60 });
  expect(device).toMatchObject({ state: "never_seen", last_seen_at: null, wire_id: credential.wire_id });
  await (await wb.udp()).confirm(framesOf(credential)(7));

  const read = await ws.get(`/v1/devices/${device.id}`);
  const [reading] = (await ws.get(`/v1/devices/${device.id}/readings`)).data;
  expect(read).toMatchObject({
    state: "online",
    last_seen_at: reading.timestamp,
    last_refusal: null,
    credentials: [{ status: "active", highest_sequence: 7, can_bootstrap: false }],
  });
  const shown = JSON.stringify([read, await ws.get("/v1/devices"), await ws.get("/v1/audit"), wb.logs]);
  expect(shown).not.toContain(credential.root_secret);
  expect(shown).not.toContain(credential.bootstrap_token);
});

test("IDs and external IDs are unique within a workspace, and say nothing about another", async () => {
  const [ws, other] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const { id, profile_id } = await ws.createDevice({ external_id: "a" });
  const second = await ws.createDevice({ profile_id });
  const create = (fields) => ws.call("POST", "/v1/devices", { name: "n", profile_id, ...fields });

  expect(await create({ id })).toMatchObject({ status: 409, body: { detail: "Another device has this id." } });
  const taken = { status: 409, body: { detail: "Another device has this external_id." } };
  expect(await create({ external_id: "a" })).toMatchObject(taken);
  expect(await ws.call("PATCH", `/v1/devices/${second.id}`, { external_id: "a" })).toMatchObject(taken);
  expect((await other.createDevice({ id, external_id: "a" })).id).toBe(id);
  expect((await create({ profile_id: await other.createProfile() })).status).toBe(404);
});

test("settings change or clear one at a time, but never the profile", async () => {
  const ws = await wb.createWorkspace();
  const path = `/v1/devices/${(await ws.createDevice({ external_id: "a", expected_interval_seconds: 5 })).id}`;
  expect(await ws.patch(path, {})).toMatchObject({ name: "cold-room", external_id: "a" });
  const changes = { name: "<b>x</b>\n=1+1", external_id: null };
  expect(await ws.patch(path, changes)).toMatchObject({ ...changes, expected_interval_seconds: 5 });
  for (const bad of [
    { profile_id: await ws.createProfile() },
    { name: "a\0" },
    { expected_interval_seconds: 2 ** 31 },
  ]) {
    expect((await ws.call("PATCH", path, bad)).status).toBe(400);
  }
});

test("search finds by name, external ID, ID and wire ID, and filters by state", async () => {
  const [ws, other] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const profile_id = await ws.createProfile();
  const shed = await ws.createDevice({ profile_id, name: "Shed 100%", external_id: "EAST_1" });
  const barn = await ws.createDevice({ profile_id, name: "Barn", external_id: "east-1", expected_interval_seconds: 9 });
  const yard = await ws.createDevice({ profile_id, name: "Yard" });
  await ws.createDevice({ name: "Attic" });
  const udp = await wb.udp();
  for (const { credential } of [shed, barn]) await udp.confirm(framesOf(credential)(0));
  await ws.patch(`/v1/devices/${yard.id}`, { enabled: false });

  const names = async (query) =>
    (await allPages(ws, `/v1/devices?limit=2&${new URLSearchParams(query)}`)).map(({ name }) => name);
  expect(await names({})).toEqual(["Attic", "Barn", "Shed 100%", "Yard"]);
  expect(await names({ profile_id })).toEqual(["Barn", "Shed 100%", "Yard"]);
  expect(await names({ search: "east" })).toEqual(["Barn", "Shed 100%"]);
  for (const search of ["sHED ", "%", "t_1", shed.id.toUpperCase(), shed.wire_id]) {
    expect(await names({ search })).toEqual(["Shed 100%"]);
  }
  expect(await names({ external_id: "east-1" })).toEqual(["Barn"]);
  expect(await names({ search: (await other.createDevice({ id: shed.id })).wire_id })).toEqual([]);

  const states = {
    online: ["Barn"],
    unmonitored: ["Shed 100%"],
    disabled: ["Yard"],
    never_seen: ["Attic"],
    offline: [],
  };
  for (const [state, expected] of Object.entries(states)) expect(await names({ state })).toEqual(expected);
  expect(await ws.get("/v1/devices/counts")).toEqual({
    online: 1,
    unmonitored: 1,
    disabled: 1,
    never_seen: 1,
    offline: 0,
    refused: 0,
  });
  for (const query of ["search=%00", "cursor=x", "state=asleep"]) {
    expect((await ws.call("GET", `/v1/devices?${query}`)).status).toBe(400);
  }
});

test("a disabled device is refused at once, and the same frame is accepted after enabling", async () => {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const device = await ws.createDevice();
  const frame = framesOf(device.credential);
  await udp.confirm(frame(0));
  await ws.patch(`/v1/devices/${device.id}`, { enabled: false });
  expect((await refusalOf(ws, udp, device, frame(1))).reason).toBe("revoked");
  expect(udp.replies).toHaveLength(1);
  await ws.patch(`/v1/devices/${device.id}`, { enabled: true });
  await udp.confirm(frame(1));
});

test("sequences 0 to 30 and then 0 with other content show a conflict that advises rotation", async () => {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const device = await ws.createDevice();
  const frame = framesOf(device.credential);
  for (let sequence = 0; sequence <= 30; sequence++) await udp.confirm(frame(sequence));
  const refusal = await refusalOf(ws, udp, device, frame(0, { temperature: 9 }));
  expect(refusal).toMatchObject({ reason: "conflict", advice: expect.stringContaining("rotate the credential") });
  expect(udp.replies).toHaveLength(31);
});

test("a destination that was limited to a deleted device gets nothing from others", async () => {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  await using receiver = startReceiver();
  const [gone, staying] = [await ws.createDevice(), await ws.createDevice()];
  const destination = await ws.createDestination(receiver, { device_id: gone.id });
  await refusalOf(ws, udp, gone, framesOf(gone.credential)(0, undefined, { slot: 9 }));
  await ws.delete(`/v1/devices/${gone.id}`);
  await udp.confirm(framesOf(staying.credential)(0));

  expect((await ws.patch(`/v1/destinations/${destination.id}`, { name: "renamed" })).device_id).toBe(gone.id);
  expect(await deliveriesOf(ws)).toHaveLength(0);
  expect(await wb.sql`select from refusals where workspace_id = ${ws.id}`).toHaveLength(0);
  expect((await ws.call("GET", `/v1/devices/${gone.id}`)).status).toBe(404);
});

test("a device that takes a deleted one's ID starts with no readings, and its versions go on rising", async () => {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  await using receiver = startReceiver();
  await ws.createDestination(receiver);
  const { id, credential } = await ws.createDevice();
  await udp.confirm(framesOf(credential)(5000));
  await receiver.waitFor(1);
  await ws.delete(`/v1/devices/${id}`);

  await udp.confirm(framesOf((await ws.createDevice({ id })).credential)(0, { temperature: 1 }));
  await until(() => receiver.accepted.length === 2);
  expect(receiver.accepted.map((event) => event.resource.version)).toEqual([5000 * 256, 2 ** 40]);
  expect((await ws.get(`/v1/devices/${id}/readings`)).data).toMatchObject([{ values: { temperature: 1 } }]);
});

test("a capture holds only the frames that came while it ran", async () => {
  const [ws, udp] = [await wb.createWorkspace(), await wb.udp()];
  const device = await ws.createDevice();
  const [path, frame] = [`/v1/devices/${device.id}`, framesOf(device.credential)];
  await udp.confirm(frame(0));
  for (const bad of [{ duration_seconds: 3601 }, { max_frames: 201 }]) {
    expect((await ws.call("POST", `${path}/capture`, bad)).status).toBe(400);
  }

  await ws.post(`${path}/capture`, { max_frames: 3 });
  await udp.confirm(frame(1));
  await udp.confirm(frame(1));
  expect((await ws.get(path)).capture.frames_left).toBe(1);
  await refusalOf(ws, udp, device, frame(2, undefined, { slot: 4 }));
  await udp.confirm(frame(3));
  expect((await ws.get(path)).capture).toBeNull();

  await ws.post(`${path}/capture`);
  await ws.delete(`${path}/capture`);
  await udp.confirm(frame(4));
  await ws.post(`${path}/capture`, { duration_seconds: 60 });
  await wb.advanceClock(61_000);
  await udp.confirm(frame(5));

  const [, second] = (await ws.get(`${path}/readings?order=oldest`)).data;
  expect(await allPages(ws, `${path}/captures?limit=2`)).toMatchObject([
    { sequence: 2, result: "unknown_slot", event_id: null, decoded_at: null },
    { sequence: 1, result: "duplicate", event_id: null },
    { sequence: 1, result: "accepted", event_id: second.event_id, frame_bytes: 27 },
  ]);
});
