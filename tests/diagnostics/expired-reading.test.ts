import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { storedEvents } from "../maintenance/cleaning.ts";
import { openScene } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { startWaybill } from "../support/waybill.ts";

const HOUR_MS = 3_600_000;

test("every view treats a reading past its retention as gone, although its record is still kept as a payload", async () => {
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, { status: 200 });
  const device = await scene.createDevice();
  await (await waybill.udp()).confirm(framesOf(device.credential)(0, [{ temperature: 4.2 }]));
  const [id] = await scene.settled({ status: "delivered" });
  const { event_id } = await scene.trace(id);
  const viewer = await signedIn(waybill, scene, "viewer");
  const readings = `/v1/devices/${device.id}/readings`;
  const views = async () => ({
    trace: (await scene.trace(id)).reading,
    event: (await scene.get(`/v1/events/${event_id}`)).reading,
    labelled: (await viewer.get(`/deliveries/${id}`)).text().includes("The reading has expired"),
    listed: (await scene.get(readings)).data.length,
    charted: (await scene.get(`${readings}/series`)).points.length,
    exported: (await scene.get(`${readings}.csv`)).includes(event_id),
  });

  await scene.patch("/v1/workspace", { reading_retention_seconds: 2 * 3600 });
  await waybill.advanceClock(HOUR_MS);
  const kept = { state: "available", values: { temperature: 4.2 } };
  expect(await views()).toMatchObject({
    trace: kept,
    event: kept,
    labelled: false,
    listed: 1,
    charted: 1,
    exported: true,
  });

  await waybill.advanceClock(HOUR_MS);
  const gone = { state: "expired", values: null, sequence: 0 };
  expect(await views()).toMatchObject({
    trace: gone,
    event: gone,
    labelled: true,
    listed: 0,
    charted: 0,
    exported: false,
  });
  expect((await storedEvents(waybill)).records).toBe(1);
});
