import { expect, test } from "bun:test";
import { sharedWaybill } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { enter, openCustomer } from "./scene.ts";

const waybill = sharedWaybill({
  resolve: (host) => (host === "inside.example" ? Promise.resolve(["127.0.0.1"]) : Promise.reject(new Error("no DNS"))),
});
const typesAt = async (scene, { id }) =>
  (await scene.search({ destination_id: id })).map(({ event_type }) => event_type).reverse();

test("a customer adds a destination, picks types, sends an example and backfills, all under their name", async () => {
  await using scene = await openCustomer(waybill, { status: 200 });
  await scene.put("/v1/event-types/order.paid", { description: "An order was paid", example: { total: 12 } });
  await scene.put("/v1/event-types/order.lost", { description: "An order was lost" });
  const earlier = await scene.publish({ total: 7 });
  const portal = await enter(waybill, scene);
  expect((await portal.get("/event-types")).text()).toContain("An order was paid");

  const picked = { "event_types:*": [], "event_types:order.paid": "on" };
  const unoffered = { "retry.max_attempts": "100", format: "cef", portal: [] };
  const made = await portal.submit("/destinations/new", {
    name: "Shop",
    url: scene.receiver.url,
    ...picked,
    ...unoffered,
  });
  expect(made.html).not.toContain("internal-feed");
  const shop = (await scene.get("/v1/destinations")).data.find(({ name }) => name === "Shop");
  expect(shop).toMatchObject({ portal: true, event_types: ["order.paid"], format: "json", retry: { max_attempts: 8 } });

  const here = `/destinations/${shop.id}`;
  const saved = await portal.submit(`${here}/edit`, { "event_types:order.lost": "on", event_types: "invoice.*" });
  expect(saved.text("[role=status]")).toContain("Saved.");
  expect((await scene.get(`/v1${here}`)).event_types).toEqual(["order.lost", "order.paid", "invoice.*"]);

  expect((await portal.submit(`${here}/example`)).text("#outbound")).toContain('"total":12');
  await (await portal.submit(`${here}/backfill`)).submit();
  await scene.settled({ destination_id: shop.id, event_id: earlier.id, status: "delivered" });

  const shown = (await portal.submit(`${here}/secret`)).text("pre");
  expect([shown, shown.startsWith("whsec_")]).toEqual([made.text("pre"), true]);
  const rotated = (await portal.submit(`${here}/rotate-secret`)).text("pre");
  expect([(await portal.submit(`${here}/secret`)).text("pre"), rotated === shown]).toEqual([rotated, false]);

  const entries = (await scene.get("/v1/audit")).data.filter(({ actor }) => actor.kind === "portal");
  expect(new Set(entries.map(({ actor }) => `${actor.label} ${actor.id}`))).toEqual(
    new Set([`ann@customer.example ${portal.id}`]),
  );
  expect(entries.filter(({ action }) => action === "destination.secret_shown")).toHaveLength(4);
  expect(entries.map(({ action }) => action)).toContain("backfill.started");
});

test("it takes no waybill.* event, and device events only while the catalogue lists them", async () => {
  await using scene = await openCustomer(waybill, { status: 200 });
  const event_types = ["*", "waybill.*", "telemetry.received"];
  const { warnings } = await scene.patch(`/v1/destinations/${scene.own.id}`, { event_types });
  expect(warnings.filter(({ code }) => code === "not_for_portal")).toHaveLength(2);
  const frame = framesOf((await scene.createDevice()).credential);
  const udp = await waybill.udp();
  await udp.confirm(frame(0));
  await scene.publish();
  expect(await typesAt(scene, scene.own)).toEqual(["order.paid"]);

  const { key } = await waybill.operator.post("/v1/platform-keys", { name: "backend", role: "admin" });
  let [sequence, readings] = [1, 0];
  for (const owner of [scene, waybill.client(key)]) {
    await owner.put("/v1/event-types/telemetry.received", { description: "A reading" });
    await udp.confirm(frame(sequence++));
    await owner.delete("/v1/event-types/telemetry.received");
    await udp.confirm(frame(sequence++));
    expect(await typesAt(scene, scene.own)).toEqual(["order.paid", ...Array(++readings).fill("telemetry.received")]);
  }
  const range = { from: "2020-01-01T00:00:00Z" };
  expect((await scene.post(`/v1/destinations/${scene.own.id}/backfill/preview`, range)).total).toBe(0);
});

test("what a destination got before it was given to the portal is hidden, if the portal could not get it", async () => {
  await using scene = await openCustomer(waybill, { status: 200 });
  const { id, path } = scene.destination;
  await scene.patch(path, { event_types: ["*", "waybill.*"] });
  await scene.publish();
  await scene.patch(path, { portal: true });
  const all = await scene.search({ destination_id: id });
  const [order, audit] = ["order.paid", "waybill.audit."].map((type) =>
    all.find((row) => row.event_type.startsWith(type)),
  );
  const portal = await enter(waybill, scene);
  expect((await portal.get(`/deliveries?destination_id=${id}`)).all("tr[id]").map((row) => row.id)).toEqual([
    `row-${order.id}`,
  ]);
  expect((await portal.get(`/deliveries/${audit.id}`)).status).toBe(404);
  await scene.patch(path, { portal: false });
  expect((await portal.get(`/deliveries/${order.id}`)).status).toBe(404);
});

test("private addresses need the workspace's private_networks, when saved and at each connection", async () => {
  await using scene = await openCustomer(waybill, { status: 200 });
  const url = `http://inside.example:${scene.receiver.port}/secret-path`;
  await scene.post("/v1/destinations", { name: "by name", url, portal: true });
  await scene.publish();
  await until(() => scene.toOwn().length === 2);

  await waybill.operator.patch(`/v1/workspaces/${scene.id}`, { private_networks: false });
  await scene.publish();
  await scene.settled({ error_category: "configuration" }, 2);
  await scene.settled({ destination_id: scene.destination.id, status: "delivered" }, 2);
  expect(scene.toOwn()).toHaveLength(2);

  const portal = await enter(waybill, scene);
  const refused = await portal.submit("/destinations/new", { name: "x", url: scene.receiver.url });
  expect([refused.status, refused.text("small.error")]).toEqual([400, "Must use HTTPS and a public address."]);
  expect((await portal.get(`/destinations/${scene.own.id}`)).html).not.toContain("WAYBILL_");
  const marked = await scene.call("PATCH", scene.destination.path, { portal: true });
  expect([marked.status, marked.body.detail]).toEqual([400, expect.stringContaining("private_networks")]);
});

test("a delivery that has used its manual cycles is shown, and the limit can't be overridden", async () => {
  await using scene = await openCustomer(waybill);
  await scene.publish({ total: 7 });
  const [id] = await scene.settled({ destination_id: scene.own.id, status: "failed" });
  for (const cycle of [2, 3, 4]) {
    await scene.recover("retry", [id]);
    await scene.traceWhen(id, (trace) => trace.cycle === cycle && trace.status === "failed");
  }
  const portal = await enter(waybill, scene);
  const trace = await portal.get(`/deliveries/${id}`);
  expect(trace.text()).toContain("3 used, 0 left");
  expect(trace.text()).not.toContain("past the limit");

  const override = { action: "retry", delivery_ids: id, override_cycle_limit: "on" };
  expect((await portal.get(`/deliveries/recover?${new URLSearchParams(override)}`)).status).toBe(403);
  const sent = { ...override, request_id: crypto.randomUUID(), confirm_duplicates: "on" };
  expect((await portal.post("/deliveries/recover", sent)).status).toBe(403);
  expect((await scene.trace(id)).cycle).toBe(4);
});
