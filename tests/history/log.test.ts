import { expect, test } from "bun:test";
import { timeOfId } from "../../src/events/ids.ts";
import { BLOCK_SIZE } from "../../src/events/positions.ts";
import { nextEventId } from "../../src/queue/append.ts";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, startScene } from "../support/scene.ts";
import { readsAtStop, withoutAutovacuum } from "../support/table-reads.ts";
import { framesOf } from "../support/udp.ts";

const NO_WORKER = { WAYBILL_ROLES: "gateway,web" };
const READINGS = { event_types: ["telemetry.*"] };

test("a reading keeps its bytes through a rename, a new format and another process", async () => {
  await using scene = await startScene({ ...READINGS, env: NO_WORKER, respond: hang, retry: AT_ONCE });
  const { ws, receiver } = scene;
  const device = await ws.createDevice({ name: "before", external_id: "A-1" });
  const [frame, udp] = [framesOf(device.credential), await scene.wb.udp()];
  await udp.confirm(frame(0));
  await udp.confirm(frame(1));
  const promised = await Array.fromAsync(await scene.summaries(), ({ id }) => ws.get(`/v1/deliveries/${id}`));
  const first = await scene.addWorker();
  await receiver.waitFor(1);

  // One reading is now in flight, and the other still waits in the log.
  await ws.patch(`/v1/devices/${device.id}`, { name: "after", external_id: "B-2" });
  await ws.patch(scene.path, { format: "cloudevents" });
  await udp.confirm(frame(2));
  await ws.post(`${scene.path}/pause`);
  receiver.respondWith(() => 200);
  receiver.release(500);
  await first.stop();
  await ws.post(`${scene.path}/resume`);
  await scene.addWorker();
  await scene.drained();

  const [older, newer] = promised.map(({ outbound }) => outbound.body);
  const bodies = receiver.requests.map(({ body }) => body);
  expect(JSON.parse(older)).toMatchObject({ device_name: "before", device_external_id: "A-1" });
  expect(bodies.filter((body) => !body.includes("specversion")).sort()).toEqual([older, older, newer]);
  expect(bodies.filter((body) => body.includes("specversion"))).toEqual([expect.stringContaining('"after"')]);
});

test("readings are still sent after their device and its profile are deleted", async () => {
  await using scene = await startScene({ ...READINGS, env: NO_WORKER });
  const device = await scene.ws.createDevice();
  await (await scene.wb.udp()).confirm(framesOf(device.credential)(0, { temperature: -3.5 }));
  await scene.ws.delete(`/v1/devices/${device.id}`);
  await scene.ws.delete(`/v1/profiles/${device.profile_id}`);

  // This process has never seen the profile.
  await scene.addWorker();
  expect(endings(await scene.drained())).toEqual({ delivered: 1 });
  expect(scene.receiver.accepted).toMatchObject([{ device_name: "cold-room", payload: { temperature: -3.5 } }]);
});

test("a sparse lane reads the blocks of its own events, and not the log between them", async () => {
  await using scene = await startScene({ env: NO_WORKER });
  await withoutAutovacuum(scene.wb);
  for (let count = 0; count < 4; count++) {
    await scene.publish();
    for (let thousands = 0; thousands < 3; thousands++) await scene.publish(1000, "other.kind");
  }
  const worker = await scene.addWorker();
  await scene.receiver.waitFor(4);
  await scene.wb.stop();

  const [{ rows }] = await readsAtStop(worker, ["events"]);
  expect(rows).toBeWithin(4, 3 * 4 * BLOCK_SIZE);
});

test("deliveries that succeed one to a commit are packed, and each keeps its own attempt", async () => {
  await using scene = await startScene({ respond: ({ number }) => 200 + (number % 3) });
  const count = BLOCK_SIZE + 6;
  for (let sent = 1; sent <= count; sent++) {
    await scene.publish();
    await scene.receiver.waitFor(sent);
  }
  await scene.drained();

  const rows = await Promise.all(["outcomes", "deliveries", "attempts", "queue"].map(scene.wb.count));
  expect(rows).toEqual([2, 0, 0, 0]);
  const attempts = await scene.attempts();
  expect(attempts.map(({ http_status }) => http_status)).toEqual(scene.receiver.requests.map(({ status }) => status));
  const starts = attempts.map(({ started_at }) => started_at);
  expect([...new Set(starts)].sort()).toEqual(starts);
});

test.each([1999, 2000, 2001])(
  "a transaction's IDs rise when the clock is %d ms behind another process's last ID",
  (ms) => {
    // The highest counter, which this process's can't pass within the same millisecond.
    const last_id = "01900000-0000-7fff-8fff-ffffffff0000";
    const workspace = { last_id, era: 0, next_position: 1, stored: { last_id } };
    const ledger = { stampMs: timeOfId(last_id) - ms };
    const ids = [1, 2, 3].map(() => nextEventId(ledger, workspace));
    expect([ids, workspace.era]).toEqual([ids.toSorted(), ms > 2000 ? 1 : 0]);
  },
);
