import { expect, test } from "bun:test";
import { hang } from "../support/receiver.ts";
import { startScene } from "./scene.ts";

const PATIENT = { timeout_seconds: 30 };

test("workspaces take turns at a full process", async () => {
  const order = [];
  const respond = ({ json }) => order.push(json.workspace_id) && 200;
  await using scene = await startScene({ env: { WAYBILL_CONCURRENCY: "1" }, respond: hang, retry: PATIENT });
  const neighbour = await scene.wb.createWorkspace();
  const small = await scene.add({ respond }, neighbour);
  await scene.publish(50);
  await scene.receiver.waitFor(1);
  await neighbour.publish();
  scene.receiver.respondWith(respond);
  scene.receiver.release();
  await small.drained();
  expect(order.indexOf(neighbour.id)).toBeLessThanOrEqual(2);
});
