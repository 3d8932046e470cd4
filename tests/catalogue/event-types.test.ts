import { afterAll, expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill();
const other = await startWaybill({ database: wb.database, env: { WAYBILL_ROLES: "web" } });
afterAll(async () => {
  await other.dispose();
  await wb.dispose();
});

const PATH = "/v1/event-types/order.paid";
const ORDER = { type: "object", required: ["order"], properties: { order: { type: "integer" } } };
const enforce = (ws, schema) => ws.put(PATH, { description: "Paid.", schema, enforce: true });
const publish = (ws, payload, fields = {}) => ws.call("POST", "/v1/events", { type: "order.paid", payload, ...fields });
const audited = async (ws) =>
  (await ws.get("/v1/audit")).data.map(({ action }) => action).filter((action) => action.startsWith("event_type"));

test("entries are put, paged, replaced and deleted, and only changes are audited", async () => {
  const [ws, neighbour] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const body = '{"description":"Paid.","example":{"order":9007199254740993,"sum":1.10}}';
  await ws.put(PATH, body);
  expect((await ws.call("PUT", PATH, body)).text).toContain('{"order":9007199254740993,"sum":1.10}');
  await ws.put("/v1/event-types/orders%2Fcreate", { description: "Made." });
  const first = await ws.get("/v1/event-types?limit=1");
  const second = await ws.get(`/v1/event-types?limit=1&cursor=${first.next_cursor}`);
  expect([first.data[0].name, second.data[0].name, second.next_cursor]).toEqual(["order.paid", "orders/create", null]);
  expect((await neighbour.get("/v1/event-types")).data).toEqual([]);

  await ws.put(PATH, { description: "Settled." });
  expect(await ws.get(PATH)).toMatchObject({ description: "Settled.", example: null, scope: "workspace" });
  await ws.delete(PATH);
  expect((await ws.call("GET", PATH)).status).toBe(404);
  expect(await audited(ws)).toEqual(["deleted", "updated", "created", "created"].map((verb) => `event_type.${verb}`));
});

test("an entry that could not work is refused by its field, and a reference is never fetched", async () => {
  await using server = startReceiver();
  const ws = await wb.createWorkspace();
  for (const [field, fields, name = "order.paid"] of [
    ["name", {}, "waybill.test"],
    ["enforce", { enforce: true }],
    ["enforce", { enforce: true, schema: ORDER }, "telemetry.received"],
    ["schema", { schema: [] }],
    ["schema.properties.a.type", { schema: { properties: { a: { type: "text" } } } }],
    ["schema.pattern", { schema: { pattern: "(" } }],
    ["schema.required", { schema: { required: "order" } }],
    ["schema", { schema: { properties: { a: { $ref: server.url } } } }],
    ["schema", { schema: { $ref: "#/$defs/missing" } }],
    ["schema", { schema: { title: "x".repeat(33_000) } }],
    ["example.order", { schema: ORDER, example: { order: "one" } }],
    ["ocsf.class_uid", { ocsf: { class_uid: 1, activity_id: 1 } }],
    ["ocsf.activity_id", { ocsf: { class_uid: 3002, activity_id: 8 } }],
  ]) {
    const { status, body } = await ws.call("PUT", `/v1/event-types/${name}`, { description: "d", ...fields });
    expect([status, body.errors[0].field]).toEqual([400, field]);
  }
  expect(server.requests).toEqual([]);
});

test("enforcement holds in every process at once, takes a request whole, and spares repeats", async () => {
  const ws = await wb.createWorkspace();
  const far = other.workspace(ws);
  const early = await publish(far, { order: "one" }, { idempotency_key: "k" });
  await ws.put(PATH, { description: "Paid.", schema: ORDER });
  expect((await publish(far, {})).status).toBe(202);

  await enforce(ws, ORDER);
  const events = [{ order: 1 }, { order: "two" }].map((payload) => ({ type: "order.paid", payload }));
  const refused = await far.call("POST", "/v1/events", { events });
  expect([refused.status, refused.body.code]).toEqual([400, "schema_mismatch"]);
  expect(refused.body.errors[0].field).toBe("events.1.payload.order");
  expect((await ws.get("/v1/events?type=order.paid")).data).toHaveLength(2);
  expect((await publish(far, { order: "one" }, { idempotency_key: "k" })).body).toEqual(early.body);
  expect((await publish(far, { order: 1 })).status).toBe(202);
  expect((await publish(far, {}, { type: "order.other" })).status).toBe(202);

  await enforce(ws, { required: ["constructor"] });
  expect([(await publish(far, {})).status, (await publish(far, { constructor: 1 })).status]).toEqual([400, 202]);
  await ws.delete(PATH);
  expect((await publish(far, {})).status).toBe(202);
});

test("references that loop or multiply refuse the payload", async () => {
  const ws = await wb.createWorkspace();
  const twice = (n) => ({ allOf: [0, 1].map(() => ({ $ref: `#/$defs/d${n + 1}` })) });
  const $defs = Object.fromEntries(Array.from({ length: 61 }, (_, n) => [`d${n}`, n < 60 ? twice(n) : true]));
  for (const schema of [{ $ref: "#" }, { $ref: "#/$defs/d0", $defs }]) {
    await enforce(ws, schema);
    expect(["schema_mismatch", "schema_timeout"]).toContain((await publish(ws, {})).body.code);
  }
});

test("a pattern that backtracks is cut off, and a neighbour is served meanwhile", async () => {
  const [ws, neighbour] = [await wb.createWorkspace(), await wb.createWorkspace()];
  await enforce(ws, { pattern: "a*a*a*a*b$" });
  await enforce(neighbour, ORDER);
  const slow = publish(ws, "a".repeat(20_000));
  expect((await publish(neighbour, { order: 1 })).status).toBe(202);
  expect([(await slow).status, (await slow).body.code]).toEqual([503, "schema_timeout"]);
  expect((await publish(ws, "b")).status).toBe(202);
});

test("a test sends the example under its own type, and remains a test", async () => {
  await using receiver = startReceiver({ respond: () => 500 });
  const ws = await wb.createWorkspace();
  await ws.put(PATH, '{"description":"Paid.","example":{"sum":1.10}}');
  await ws.put("/v1/event-types/order.bare", { description: "Bare." });
  const path = `/v1/destinations/${(await ws.createDestination(receiver)).id}/test`;
  for (const event_type of ["order.bare", "order.unknown"]) {
    expect((await ws.call("POST", path, { event_type })).status).toBe(400);
  }
  const { delivery_id } = await ws.post(path, { event_type: "order.paid" });
  const [request] = await receiver.waitFor(1);
  expect(request.json).toMatchObject({ type: "order.paid", test: true });
  expect(request.body).toEndWith('"payload":{"sum":1.10}}');
  expect(request.headers["x-struct-event"]).toBe("order.paid");
  const trace = () => ws.get(`/v1/deliveries/${delivery_id}`);
  await until(async () => (await trace()).status === "failed");
  expect(await trace()).toMatchObject({ event_type: "waybill.test", attempt_count: 1 });
});

test("subscribing to an unknown type warns, once there is a catalogue", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const event_types = ["order.payed", "order.*", "user.*", "device.*", "waybill.alert.*"];
  const { id, warnings } = await ws.createDestination(receiver, { event_types });
  expect(warnings).toEqual([]);
  await ws.put(PATH, { description: "Paid." });
  expect((await ws.patch(`/v1/destinations/${id}`, { event_types })).warnings).toMatchObject([
    { code: "unknown_event_type", field: "event_types.0" },
    { code: "unknown_event_type", field: "event_types.2" },
  ]);
});

test("the console adds, edits, sends and deletes an entry", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const { id } = await ws.createDestination(receiver);
  const admin = await signedIn(wb, ws, "admin");
  const fields = { name: "orders/paid", description: "Paid.", schema: JSON.stringify(ORDER), enforce: "on" };
  const refused = await admin.submit("/settings/event-types/new", { ...fields, example: '{"order":"x"}' });
  expect(refused.text("#field-example-note")).toContain("fit the schema");
  const ocsf = { class_uid: 6003, activity_id: 1 };
  const list = await refused.submit({ example: '{"order":7}', ocsf: JSON.stringify(ocsf) });
  expect(list.text("tbody")).toContain("orders/paid Enforced");

  await admin.submit("/settings/event-types/edit?name=orders%2Fpaid", { description: "Settled." });
  const entry = { description: "Settled.", schema: ORDER, enforce: true, ocsf };
  expect(await ws.get("/v1/event-types/orders%2Fpaid")).toMatchObject(entry);
  await admin.submit(`/destinations/${id}/example`);
  expect((await receiver.waitFor(1))[0].json).toMatchObject({ type: "orders/paid", payload: { order: 7 } });
  expect((await admin.submit("/settings/event-types/delete?name=orders%2Fpaid")).text()).toContain("No event types");
});

test("the platform's entries hold in every workspace that has not replaced them", async () => {
  const keyFor = async (role) => wb.client((await wb.operator.post("/v1/platform-keys", { name: role, role })).key);
  const [platform, publisher] = [await keyFor("admin"), await keyFor("publisher")];
  const ws = other.workspace(await wb.createWorkspace({ external_id: "acme" }));
  expect((await publish(ws, {})).status).toBe(202);
  expect((await publisher.call("PUT", PATH, { description: "d" })).status).toBe(403);

  await enforce(platform, ORDER);
  expect((await publish(ws, {})).body.code).toBe("schema_mismatch");
  expect((await ws.get("/v1/event-types")).data).toMatchObject([{ name: "order.paid", scope: "platform" }]);
  expect((await ws.call("DELETE", PATH)).status).toBe(409);
  expect(wb.logs).toContainEqual(expect.objectContaining({ action: "event_type.created", name: "order.paid" }));

  await platform.call("PUT", PATH, { description: "Ours." }, { "waybill-workspace": "acme" });
  expect((await publish(ws, {})).status).toBe(202);
  expect(await platform.get(PATH)).toMatchObject({ description: "Paid.", enforce: true });
  await ws.delete(PATH);
  expect((await publish(ws, {})).status).toBe(400);
  await platform.delete(PATH);
  expect((await publish(ws, {})).status).toBe(202);
});

test("concurrent requests each get their own verdict", async () => {
  const ws = await wb.createWorkspace();
  await enforce(ws, ORDER);
  const fits = Array.from({ length: 40 }, (_, n) => n % 3 > 0);
  const answers = await Promise.all(fits.map((isGood) => publish(ws, { order: isGood ? 1 : "x" })));
  expect(answers.map(({ status }) => status)).toEqual(fits.map((isGood) => (isGood ? 202 : 400)));
});
