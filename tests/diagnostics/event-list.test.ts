import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { allPages } from "../fleet/support.ts";
import { openScene, sharedWaybill } from "../recovery/scene.ts";

const waybill = sharedWaybill();

test("an event that no destination took can be found without its ID, in the API and the console", async () => {
  await using scene = await openScene(waybill, { status: 200, destination: { event_types: ["order.*"] } });
  await scene.createDestination(scene.receiver, { event_types: ["order.paid"] });
  const viewer = await signedIn(waybill, scene, "viewer");
  await (await waybill.createWorkspace()).publish();
  await waybill.advanceClock(1000);
  const events = ["order.paid", "orders.paid", "order.sent"].map((type) => ({
    type,
    payload: {},
    correlation_id: "7",
  }));
  const { ids } = await scene.post("/v1/events", { events });
  const { created_at } = await scene.get(`/v1/events/${ids[0]}`);

  expect(await allPages(scene, `/v1/events?limit=2&from=${created_at}`)).toMatchObject([
    { id: ids[2], type: "order.sent", delivery_count: 1 },
    { id: ids[1], type: "orders.paid", delivery_count: 0, protocol: "http", correlation_id: "7", created_at },
    { id: ids[0], type: "order.paid", delivery_count: 2 },
  ]);
  const { data: earlier } = await scene.get(`/v1/events?to=${created_at}`);
  expect([...new Set(earlier.map(({ protocol }) => protocol))]).toEqual(["system"]);

  expect((await viewer.get("/deliveries")).texts('main a[href="/events"]')).toEqual(["all events"]);
  const rows = (await viewer.get("/events")).all("tbody tr");
  const untaken = rows.find((row) => row.textContent.includes("orders.paid"));
  expect(untaken.querySelector(".number").textContent).toBe("None");
  const page = await viewer.get(untaken.querySelector("a").getAttribute("href"));
  expect(page.text()).toContain("no destination took it");
  await scene.settled({ status: "delivered" }, 3);
});

test("a bare list of events is told where the list goes", async () => {
  const workspace = await waybill.createWorkspace();
  const { status, body } = await workspace.call("POST", "/v1/events", [{ type: "order.paid", payload: {} }]);
  expect([status, body.detail]).toEqual([400, expect.stringContaining('{"events": [...]}')]);
});
