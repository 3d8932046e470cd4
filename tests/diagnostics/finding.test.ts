import { expect, test } from "bun:test";
import { TEXT_SEARCH_EVENTS } from "../../src/history/search/payload-text.ts";
import { allPages } from "../fleet/support.ts";
import { DAY_MS, openScene, sharedWaybill } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";

const waybill = sharedWaybill();

const idsOf = (rows) => rows.map(({ id }) => id);
const eventIds = async (workspace, filter) =>
  idsOf(await allPages(workspace, `/v1/events?${new URLSearchParams({ limit: 2, ...filter })}`));
const find = (workspace, q) => workspace.get(`/v1/search?${new URLSearchParams({ q })}`);

/** Order 1042 was paid (delivered) and refunded (failed). No destination took invoice 1042. */
async function openShop() {
  const scene = await openScene(waybill, {
    respond: ({ json }) => (json.type === "order.paid" ? 200 : 500),
    destination: { name: "Склад", event_types: ["order.*", "telemetry.*"] },
  });
  const about = (type, id) => ({ type: `${type}.paid`, resource: { type, id } });
  const paid = await scene.publish({}, { ...about("order", "1042"), correlation_id: "basket 7" });
  const other = await scene.publish({}, about("order", "1043"));
  const refunded = await scene.publish({}, { ...about("order", "1042"), type: "order.refunded" });
  const invoice = await scene.publish({}, about("invoice", "1042"));
  const device = await scene.createDevice({ name: "Ölkeller", external_id: "SN-77" });
  await (await waybill.udp()).confirm(framesOf(device.credential)(0));
  await Promise.all([scene.settled({ status: "failed" }, 2), scene.settled({ status: "delivered" }, 2)]);
  const [reading] = await scene.search({ device_id: device.id });
  return { ...scene, paid, other, refunded, invoice, device, reading };
}

test("events and deliveries are found by what they are about, and by no other workspace", async () => {
  await using shop = await openShop();
  const { paid, other, refunded, invoice, device, reading } = shop;
  const neighbour = await waybill.createWorkspace();
  const read = { id: reading.event_id };
  for (const [filter, events] of [
    [{ resource_id: "1042" }, [invoice, refunded, paid]],
    [{ resource_id: "1042", resource_type: "order" }, [refunded, paid]],
    [{ resource_type: "order" }, [refunded, other, paid]],
    [{ type: "invoice.paid" }, [invoice]],
    [{ correlation_id: "basket 7" }, [paid]],
    [{ system: "false" }, [read, invoice, refunded, other, paid]],
    [{ type: "telemetry.received" }, [read]],
    [{ device_id: device.id }, [read]],
    [{ resource_type: "device" }, [read]],
    [{ resource_type: "device", resource_id: device.id }, [read]],
    [{ resource_type: "order", resource_id: device.id }, []],
    [{ correlation_id: reading.correlation_id }, [read]],
  ]) {
    expect([filter, await eventIds(shop, filter)]).toEqual([filter, idsOf(events)]);
    expect(await eventIds(neighbour, filter)).toEqual([]);
  }
  const resource = { type: "order", id: "1042" };
  expect(await shop.search({ resource_id: "1042" })).toMatchObject([
    { event_id: refunded.id, status: "failed", resource },
    { event_id: paid.id, status: "delivered", resource },
  ]);
  expect(await shop.search({ resource_id: "1042", status: "failed" })).toMatchObject([{ event_id: refunded.id }]);
  expect(await shop.search({ resource_id: device.id, status: "failed" })).toMatchObject([
    { id: reading.id, resource: { type: "device", id: device.id } },
  ]);
  expect((await shop.preview({ filter: { resource_id: "1043" } })).total).toBe(0);
});

test("one search takes every kind of ID and name, and names outlive what they name", async () => {
  await using shop = await openShop();
  const { paid, device, reading } = shop;
  const neighbour = await waybill.createWorkspace();
  for (const [q, kind, id] of [
    [paid.id.toUpperCase(), "events", paid.id],
    ["basket 7", "events", paid.id],
    [" 1043 ", "events", shop.other.id],
    [reading.id, "deliveries", reading.id],
    [device.id, "devices", device.id],
    ["ölkel", "devices", device.id],
    ["sn-77", "devices", device.id],
    ["склад", "destinations", shop.destination.id],
  ]) {
    expect([q, idsOf((await find(shop, q))[kind])]).toEqual([q, [id]]);
    expect(Object.values(await find(neighbour, q)).flat()).toEqual([]);
  }
  expect((await shop.call("GET", "/v1/search?q=%20")).status).toBe(400);

  await shop.call("DELETE", `/v1/devices/${device.id}`);
  await shop.call("DELETE", shop.destination.path);
  expect(await shop.trace(reading.id)).toMatchObject({
    device_name: "Ölkeller",
    device_deleted: true,
    destination_name: "Склад",
    destination_removed: true,
  });
  expect((await find(shop, "ölkel")).devices).toMatchObject([{ id: device.id, gone: true }]);
  expect((await find(shop, "склад")).destinations).toMatchObject([{ gone: true }]);
});

test("an event names the key that published it, after its revocation too", async () => {
  const workspace = await waybill.createWorkspace();
  const { id, key } = await workspace.post("/v1/api-keys", { name: "checkout", role: "publisher" });
  const event = await waybill.client(key).post("/v1/events", { type: "order.paid", payload: {} });
  const named = { api_key_id: id, api_key_name: "checkout" };
  expect(await workspace.get(`/v1/events/${event.id}`)).toMatchObject(named);
  await workspace.call("DELETE", `/v1/api-keys/${id}`);
  expect(await workspace.get(`/v1/events/${event.id}`)).toMatchObject(named);
});

test("text is found in payloads in any case and spelling, a bounded stretch at a time, until they expire", async () => {
  await using shop = await openShop();
  const escaped = await shop.post("/v1/events", '{"type":"note","payload":{"to":"\\u00d6lkeller 100%"}}');
  const plain = await Promise.all([1, 2].map(() => shop.publish({ to: "ÖLKELLER" }, { type: "note" })));
  const notes = idsOf([escaped, ...plain])
    .sort()
    .reverse();
  expect(await eventIds(shop, { text: "ölkeller", system: "false" })).toEqual(notes);
  expect(await eventIds(shop, { text: "%" })).toEqual([escaped.id]);
  expect(await eventIds(shop, { text: '"temperature":', system: "false" })).toEqual([shop.reading.event_id]);

  const events = Array.from({ length: 1000 }, () => ({ type: "noise", payload: {} }));
  for (let sent = 0; sent < TEXT_SEARCH_EVENTS; sent += events.length) await shop.post("/v1/events", { events });
  expect(await shop.get("/v1/events?text=100%25")).toEqual({ data: [], next_cursor: expect.any(String) });
  expect(await eventIds(shop, { text: "100%" })).toEqual([escaped.id]);

  await waybill.advanceClock(8 * DAY_MS);
  expect(await eventIds(shop, { text: "100%" })).toEqual([]);
});
