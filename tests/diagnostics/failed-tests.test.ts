import { expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";

const waybill = sharedWaybill();

async function sendTest(scene) {
  const { delivery_id } = await scene.post(`${scene.destination.path}/test`);
  return scene.traceWhen(delivery_id, ({ finished_at }) => finished_at);
}

const attentionOf = async (scene) => (await scene.health()).attention.map(({ code, action }) => [code, action]);

test("a failed test advises another, and needs no attention once one has passed", async () => {
  await using scene = await openScene(waybill, { status: 401 });
  expect((await sendTest(scene)).next_step).toMatchObject({ code: "receiver_unauthorized", action: "test" });
  expect(await attentionOf(scene)).toEqual([["test_failed", "test"]]);

  scene.repair();
  await sendTest(scene);
  expect(await attentionOf(scene)).toEqual([]);

  scene.receiver.respondWith(() => 401);
  await sendTest(scene);
  expect(await attentionOf(scene)).toEqual([["test_failed", "test"]]);
});

test("tests, failed or passed, do not hide an event's dead letter", async () => {
  await using scene = await openScene(waybill, { status: 401 });
  await scene.fail();
  await sendTest(scene);
  scene.repair();
  await sendTest(scene);
  expect(await attentionOf(scene)).toEqual([["dead_letters", "sweep"]]);
});
