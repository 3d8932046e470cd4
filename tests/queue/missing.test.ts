import { expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { eventsOf } from "../support/history.ts";
import { startReceiver } from "../support/receiver.ts";
import { POLLED } from "../support/scene.ts";
import { until } from "../support/until.ts";

const waybill = sharedWaybill({ env: POLLED });

const DAMAGE = {
  "a cleared lane bit": (id) => waybill.sql`update events set lanes = set_bit(lanes, 0, 0) where id = ${id}`,
  "a deleted event": (id) => waybill.sql`delete from events where id = ${id}`,
};
const ENDINGS = {
  resumed: (scene) => scene.resume(),
  disabled: (scene) => scene.patch(scene.destination.path, { enabled: false }),
};

const missingCount = async () => (await waybill.app.metrics.missingDeliveries.get()).values[0].value;

test.each(Object.keys(DAMAGE).flatMap((damage) => Object.keys(ENDINGS).map((ending) => [damage, ending])))(
  "%s is reported once the destination is %s, and leaves no backlog",
  async (damage, ending) => {
    await using scene = await openScene(waybill, { status: 200, destination: { event_types: ["order.*"] } });
    await using watcher = startReceiver();
    await scene.createDestination(watcher, { event_types: ["waybill.alert.deliveries_missing"] });
    await scene.pause();
    await scene.publishMany(3);
    const countBefore = await missingCount();
    await DAMAGE[damage]((await eventsOf(scene)).filter(({ type }) => type === "order.paid")[1].id);
    await ENDINGS[ending](scene);

    const [{ json }] = await watcher.waitFor(1);
    const facts = { destination_id: scene.destination.id, count: 1 };
    expect(json.payload).toMatchObject(facts);
    expect(waybill.logs.findLast(({ level }) => level === "error")).toMatchObject(facts);
    expect(await missingCount()).toBe(countBefore + 1);
    await until(async () => (await scene.get("/v1/overview")).backlog.total === 0);
    expect(scene.receiver.accepted.map(({ payload }) => payload.n).sort()).toEqual(ending === "resumed" ? [0, 2] : []);
  },
);

test("one that is put back after it was written off can be cancelled and retried, at no other's cost", async () => {
  await using scene = await openScene(waybill, { status: 200, destination: { event_types: ["order.*"] } });
  await scene.pause();
  const lost = await scene.publish({ n: 0 });
  const [id] = await scene.settled({ status: "pending" });
  await DAMAGE["a cleared lane bit"](lost.id);
  await scene.resume();
  await until(async () => (await scene.health()).backlog === 0);
  await waybill.sql`update events set lanes = set_bit(lanes, 0, 1) where id = ${lost.id}`;

  await scene.pause();
  await scene.publish({ n: 1 });
  await scene.recover("cancel", [id]);
  expect((await scene.health()).backlog).toBe(1);
  await scene.recover("retry", [id]);
  await scene.resume();
  await scene.settled({ status: "delivered" }, 2);
});
