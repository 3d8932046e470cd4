import { expect, test } from "bun:test";
import { refusalOf, sharedWaybill } from "../fleet/support.ts";
import { THERMOMETER } from "../support/client.ts";
import { framesOf } from "../support/udp.ts";

const waybill = sharedWaybill();

async function openScene() {
  const ws = await waybill.createWorkspace();
  const device = await ws.createDevice({ expected_interval_seconds: 60 });
  const udp = await waybill.udp();
  const path = `/v1/devices/${device.id}`;
  return {
    ws,
    device,
    udp,
    path,
    frame: framesOf(device.credential),
    refuse: (frame) => refusalOf(ws, udp, device, frame),
    rotate: async () => (await ws.post(`${path}/rotate`, {})).credential,
    /** The state, the next step with its button, the checks that fail, and what the overview says of devices. */
    async shown() {
      const { next_step, checks } = await ws.get(`${path}/diagnosis`);
      return [
        (await ws.get(path)).state,
        `${next_step.code}: ${next_step.action}`,
        ...checks.filter(({ state }) => state === "problem").map(({ name }) => name),
        ...(await ws.get("/v1/overview")).attention.map(({ code }) => code),
      ];
    },
  };
}

async function bootstrap({ wire_id, bootstrap_token }) {
  const body = { wireDeviceId: wire_id, bootstrapToken: bootstrap_token };
  return (await waybill.client(null).call("POST", "/api/secure-v2/bootstrap", body)).status;
}

const WELL = ["online", "readings_stored: view_deliveries"];
const LOST_COUNTER = ["refused", "bootstrap_refused: rotate", "credential", "devices_refused"];

test("a second bootstrap with the real token is named until rotation, and a wrong token proves nothing", async () => {
  const { device, udp, frame, shown, rotate } = await openScene();
  expect(await bootstrap(device.credential)).toBe(200);
  await udp.confirm(frame(0));
  expect(await bootstrap({ ...device.credential, bootstrap_token: "0".repeat(64) })).toBe(409);
  expect(await shown()).toEqual(WELL);

  expect(await bootstrap(device.credential)).toBe(409);
  expect(await shown()).toEqual(LOST_COUNTER);

  const next = await rotate();
  expect(await shown()).toEqual(WELL);
  expect(await bootstrap(device.credential)).toBe(409);
  expect(await shown()).toEqual(LOST_COUNTER);
  expect(await bootstrap(next)).toBe(200);
  expect(await shown()).toEqual(WELL);
});

test("a refused bootstrap goes with the next accepted frame, and one of a disabled device with enabling it", async () => {
  const { ws, path, device, udp, frame, shown } = await openScene();
  await ws.patch(path, { enabled: false });
  expect(await bootstrap(device.credential)).toBe(409);
  await ws.patch(path, { enabled: true });
  expect(await shown()).toEqual(["never_seen", "no_reading: capture"]);

  await udp.confirm(frame(0));
  expect(await shown()).toEqual(WELL);
  expect(await bootstrap(device.credential)).toBe(409);
  expect(await shown()).toEqual(LOST_COUNTER);
  await udp.confirm(frame(1));
  expect(await shown()).toEqual(WELL);
});

test("a device whose frames are refused has a state of its own until one is accepted", async () => {
  const { ws, device, udp, frame, refuse, shown } = await openScene();
  await udp.confirm(frame(0));
  expect(await shown()).toEqual(WELL);

  await refuse(frame(1, new Uint8Array(9)));

  expect(await shown()).toEqual(["refused", "refused_wrong_length: edit_profile", "last_refusal", "devices_refused"]);
  expect((await ws.get("/v1/devices?state=refused")).data).toMatchObject([{ id: device.id }]);
  expect(await ws.get("/v1/devices/counts")).toMatchObject({ refused: 1, online: 0 });
  await udp.confirm(frame(2));
  expect(await shown()).toEqual(WELL);
});

test("a cause goes once the device is enabled, the slot is published or the credential is rotated", async () => {
  const { ws, path, device, udp, frame, refuse, shown, rotate } = await openScene();
  await udp.confirm(frame(100));
  const mend = async (cause, cure) => {
    expect([(await shown())[1], (await ws.get(path)).last_refusal.mended]).toEqual([cause, false]);
    await cure();
    expect([await shown(), (await ws.get(path)).last_refusal.mended]).toEqual([WELL, true]);
  };

  await ws.patch(path, { enabled: false });
  await refuse(frame(101));
  await mend("device_disabled: edit_device", () => ws.patch(path, { enabled: true }));

  await refuse(frame(102, undefined, { slot: 3 }));
  await mend("refused_unknown_slot: edit_profile", () =>
    ws.put(`/v1/profiles/${device.profile_id}/slots/3`, THERMOMETER),
  );

  await refuse(frame(1));
  await mend("refused_stale: rotate", rotate);

  await refuse(frame(103));
  expect(await shown()).toEqual(["refused", "refused_revoked: rotate", "last_refusal", "devices_refused"]);
});

test("a reused sequence stays flagged through accepted frames and other refusals, until rotation", async () => {
  const { udp, frame, refuse, shown, rotate } = await openScene();
  await udp.confirm(frame(0));
  await refuse(frame(0, { temperature: 9 }));
  await refuse(frame(1, new Uint8Array(9)));
  await udp.confirm(frame(2));
  expect(await shown()).toEqual(["online", "refused_conflict: rotate", "last_refusal"]);

  await rotate();
  expect(await shown()).toEqual(WELL);
});
