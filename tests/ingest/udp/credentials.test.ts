import { afterAll, expect, test } from "bun:test";
import { startGateway } from "../../../src/ingest/udp/gateway.ts";
import { framesOf, openUdp } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

const BURST = 5;
const wb = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
// No setting allows so low a rate. With it no token comes back, however slowly a test runs.
const gateway = await startGateway({
  ...wb.app,
  settings: { ...wb.app.settings, deviceRatePerSecond: 1e-6, deviceBurst: BURST },
});
const udp = await openUdp(gateway.port);
afterAll(async () => {
  udp.close();
  await gateway.stop();
  await wb.dispose();
});

/** Sends `count` frames from the sequence `first` on, and gives how many were accepted. */
async function accepted(credential, first, count) {
  const [all, good] = [await wb.frames(), await wb.frames("accepted")];
  for (let index = 0; index < count; index++) udp.send(framesOf(credential)(first + index));
  await until(async () => (await wb.frames()) === all + count);
  return (await wb.frames("accepted")) - good;
}

async function newDevice(fields = {}) {
  const ws = await wb.createWorkspace();
  const { id, credential } = await ws.createDevice(fields);
  const rotate = async (grace_seconds) => (await ws.post(`/v1/devices/${id}/rotate`, { grace_seconds })).credential;
  return { ws, id, credential, rotate };
}

test("the credentials of a device share one allowance during a grace time", async () => {
  const { ws, credential: first, rotate } = await newDevice();
  expect(await accepted(first, 0, 2)).toBe(2);
  const second = await rotate(3600);
  expect(await accepted(second, 0, 1)).toBe(1);
  const third = await rotate(3600);
  expect(await accepted(third, 0, 10)).toBe(2);
  expect([await accepted(first, 2, 1), await accepted(second, 1, 1)]).toEqual([0, 0]);
  expect(await accepted((await ws.createDevice()).credential, 0, 10)).toBe(BURST);
});

test("they share it too when the gateway meets the new one first", async () => {
  const { credential: old, rotate } = await newDevice();
  expect(await accepted(await rotate(3600), 0, 3)).toBe(3);
  expect(await accepted(old, 0, 10)).toBe(2);
});

test.each([true, false])("a revoked credential can't use up the allowance (met before: %p)", async (metBefore) => {
  const { credential: old, rotate } = await newDevice();
  if (metBefore) await accepted(old, 0, 1);
  const current = await rotate(0);
  expect(await accepted(current, 0, 1)).toBe(1);
  expect(await accepted(old, 1, 10)).toBe(0);
  expect(await accepted(current, 1, 10)).toBe(BURST - 1);
});

test("a credential stops drawing on the allowance once it is refused at the end of its grace time", async () => {
  const { credential: old, rotate } = await newDevice();
  const current = await rotate(3600);
  expect([await accepted(old, 0, 1), await accepted(current, 0, 1)]).toEqual([1, 1]);
  await wb.advanceClock(3600_000);
  expect([await accepted(old, 1, 1), await accepted(old, 2, 10)]).toEqual([0, 0]);
  expect(await accepted(current, 1, 10)).toBe(BURST - 3);
});

test("replays from below an imported floor take nothing from the allowance", async () => {
  const credential = { wire_id: 41, root_secret: "41".repeat(32) };
  await newDevice({ credential: { ...credential, highest_sequence: 99 } });
  expect(await accepted(credential, 0, 20)).toBe(0);
  expect(await accepted(credential, 100, 10)).toBe(BURST);
});

test("a credential that is deleted and imported again with the same root loses no frame", async () => {
  const credential = { wire_id: 42, root_secret: "42".repeat(32) };
  const { ws, id } = await newDevice({ credential });
  expect(await accepted(credential, 0, 1)).toBe(1);
  await ws.delete(`/v1/devices/${id}`);
  const moved = await newDevice({ credential });
  expect(await accepted(credential, 1, 3)).toBe(3);
  expect((await moved.ws.get(`/v1/devices/${moved.id}/readings`)).data).toHaveLength(3);
});
