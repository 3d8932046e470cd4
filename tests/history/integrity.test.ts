import { expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { eventsOf, rowOf } from "../support/history.ts";
import { POLLED } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";

const waybill = sharedWaybill({ env: POLLED });

const changing = (assignment) => (sql, id) => sql`update events set ${sql.unsafe(assignment)} where id = ${id}`;
const inLabels = (sql, id) => sql`(workspace, number) = (select workspace, labels from events where id = ${id})`;

const TO_A_READING = {
  "a changed record": changing("record = set_byte(record, 0, get_byte(record, 0) # 1)"),
  "a cut record": changing("record = ''"),
  "a deleted record": changing("record = null"),
  "a changed time": changing("reading_ms = reading_ms + 1"),
  "an impossible time": changing("reading_ms = 2 ^ 62"),
  "an unknown serialiser": changing("origin = set_byte(origin, 0, 99)"),
  "another slot": changing("origin = set_byte(origin, 1, 3)"),
  "a changed late flag": changing("origin = set_byte(origin, 2, get_byte(origin, 2) # 128)"),
  "a changed version": changing("origin = set_byte(origin, 18, get_byte(origin, 18) # 1)"),
  "another device's labels": changing("labels = labels + 1"),
  "changed labels": (sql, id) => sql`update device_labels set name = 'other' where ${inLabels(sql, id)}`,
  "deleted labels": (sql, id) => sql`delete from device_labels where ${inLabels(sql, id)}`,
  "a changed lane set": changing("lanes = set_bit(lanes, 4, 1)"),
};
const TO_A_PUBLISHED_EVENT = {
  "a deleted payload": (sql, id) => sql`delete from payloads where ${rowOf(sql, id)}`,
  "a changed MAC": changing("mac = set_byte(mac, 0, get_byte(mac, 0) # 1)"),
};

async function sendReading(scene) {
  const { credential } = await scene.createDevice();
  await (await waybill.udp()).confirm(framesOf(credential)(0));
}

const CASES = [
  ...Object.entries(TO_A_READING).map((entry) => [...entry, sendReading]),
  ...Object.entries(TO_A_PUBLISHED_EVENT).map((entry) => [...entry, (scene) => scene.publish()]),
];

test.each(CASES)("%s fails its delivery for integrity, and holds up no other", async (_name, damage, send) => {
  await using scene = await openScene(waybill, { status: 200 });
  await scene.pause();
  await send(scene);
  await send(scene);
  const [damaged, intact] = (await eventsOf(scene)).filter(({ protocol }) => protocol !== "system");
  await damage(waybill.sql, damaged.id);
  await scene.resume();

  const [id] = await scene.settled({ status: "failed" });
  await scene.settled({ status: "delivered" });
  expect(await scene.trace(id)).toMatchObject({
    event_id: damaged.id,
    error_category: "integrity",
    outbound: { state: "altered", body: null },
  });
  expect(scene.receiver.requests.map(({ json }) => json.id)).toEqual([intact.id]);
});

test("a row can't take an event to a destination that it was not routed to", async () => {
  await using scene = await openScene(waybill, { status: 404 });
  const other = await scene.createDestination(scene.receiver, { event_types: ["other.*"] });
  const [id] = await scene.fail();
  await waybill.sql`update deliveries set destination_id = ${other.id} where id = ${id}`;
  await scene.recover("retry", [id]);

  await scene.settled({ status: "failed", error_category: "integrity" });
  expect(scene.receiver.requests).toHaveLength(1);
});
