import { expect, test } from "bun:test";
import { hang, startReceiver } from "../support/receiver.ts";
import { startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const SLOW_EVENTS = { events: Array(20).fill({ type: "slow.thing", payload: {} }) };
const FIELDS = { event_types: ["slow.thing"], retry: { timeout_seconds: 30 } };
const pathsOf = (requests) => new Set(requests.map(({ path }) => path));

/** Eight destinations at the default limits, each with a backlog. */
async function addSlow(ws, receiver) {
  for (let n = 0; n < 8; n++) await ws.createDestination({ url: `${receiver.url}/${ws.id}/${n}` }, FIELDS);
  await ws.post("/v1/events", SLOW_EVENTS);
}

/** Sends events one by one, so that the healthy lane lets go of its permit each time, while no slow request ends. */
async function flows(scene, count) {
  for (let sent = 0; sent < count; sent++) {
    // A loaded machine can make any receiver look slow, so the lane's average is put back.
    await scene.wb.sql`update lanes set request_ms = 0 where destination_id = ${scene.id} and request_ms > 0`;
    await scene.publish();
    await until(async () => (await scene.health()).backlog === 0);
  }
}

test("a healthy destination flows beside eight hanging ones in its workspace, which still take turns", async () => {
  await using scene = await startScene();
  await using slow = startReceiver({ respond: hang });
  await flows(scene, 2);
  await addSlow(scene.ws, slow);
  await slow.waitFor(7);
  await flows(scene, 10);
  expect([scene.receiver.accepted.length, slow.requests.length]).toEqual([12, 7]);

  slow.release();
  await slow.waitUntil((requests) => pathsOf(requests).size === 8);
  await flows(scene, 10);
  expect(scene.receiver.accepted).toHaveLength(22);
  expect(slow.peakConcurrency).toBe(7);
});

test("a new destination goes at once beside ones that have proved slow", async () => {
  await using scene = await startScene();
  await using slow = startReceiver({ respond: hang });
  await addSlow(scene.ws, slow);
  const { at } = (await slow.waitFor(8)).at(-1);
  await until(() => Date.now() - at > 1100);
  slow.release();
  await slow.waitFor(8 + 6);

  await flows(scene, 3);
  expect([scene.receiver.accepted.length, slow.requests.length]).toEqual([3, 8 + 6]);
});

// 64 workspaces beside a process of 256, at an eighth of the size.
test("a healthy destination flows beside hanging workspaces that would fill the process, which all get turns", async () => {
  await using scene = await startScene({ env: { WAYBILL_CONCURRENCY: "32" } });
  await using slow = startReceiver({ respond: hang });
  await flows(scene, 2);
  for (let n = 0; n < 8; n++) await addSlow(await scene.wb.createWorkspace(), slow);
  await slow.waitFor(28);
  await flows(scene, 10);
  expect([scene.receiver.accepted.length, slow.requests.length]).toEqual([12, 28]);

  // The first four workspaces had it all. Each permit that they give back goes to one that holds fewer.
  slow.release();
  const workspaces = () => new Set(slow.requests.map(({ json }) => json.workspace_id)).size;
  await until(() => workspaces() === 8);
  await flows(scene, 10);
  expect(scene.receiver.accepted).toHaveLength(22);
  expect(slow.peakConcurrency).toBeLessThanOrEqual(28);
});
