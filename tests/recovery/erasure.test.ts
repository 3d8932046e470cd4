import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { startReceiver } from "../support/receiver.ts";
import { AT_ONCE, endings, FAST, POLLED, watchDestination } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { sharedWaybill } from "./scene.ts";

const waybill = sharedWaybill({ env: POLLED });

/** Every row of every table, as text. Bytes are in hex. */
async function dump() {
  const tables = await waybill.sql`select oid::regclass::text as name from pg_class
    where relkind = 'r' and relnamespace = current_schema()::regnamespace`;
  const rows = await Array.fromAsync(tables, async ({ name }) => {
    const all = await waybill.sql.unsafe(`select t::text as row from ${name} t`);
    return all.map(({ row }) => ({ table: name.replace(/_\d+$/, ""), row }));
  });
  return rows.flat();
}

async function tablesHolding(...values) {
  const forms = values.flatMap((value) => [value, Buffer.from(value).toString("hex")]);
  const holding = (await dump()).filter(({ row }) => forms.some((form) => row.includes(form)));
  return [...new Set(holding.map(({ table }) => table))].sort();
}

async function addTarget(ws, { respond, ...fields } = {}) {
  const receiver = startReceiver({ respond });
  const { id } = await ws.createDestination(receiver, { limits: FAST, ...fields });
  return { ...watchDestination(ws, id), receiver, [Symbol.asyncDispose]: () => receiver.close() };
}

const erase = (ws, scope) => ws.post("/v1/erasures", { request_id: crypto.randomUUID(), ...scope });
const completed = (ws, { id }) =>
  until(async () => {
    const erasure = await ws.get(`/v1/erasures/${id}`);
    return erasure.status === "completed" && erasure;
  });

/** Each of its values has the name in it. */
const about = (name) => ({
  type: "user.updated",
  payload: { email: `${name}@example.com` },
  resource: { type: "user", id: `user-${name}` },
  actor: { id: `actor-${name}`, name },
  correlation_id: `trace-${name}`,
  idempotency_key: `key-${name}`,
});

test("no table holds a person's values afterwards, and the evidence and other people stay", async () => {
  const ws = await waybill.createWorkspace({ private_networks: true });
  await using delivered = await addTarget(ws);
  await using refusing = await addTarget(ws, { respond: ({ body }) => new Response(body, { status: 400 }) });
  await using paused = await addTarget(ws, { ordering: "resource" });
  await ws.post(`${paused.path}/pause`);
  const { ids } = await ws.post("/v1/events", {
    events: [{ ...about("adaline"), source_ip: "203.0.113.77" }, about("bertrand")],
  });
  await Promise.all([delivered.drained(), refusing.drained()]);
  const filter = { resource_id: "user-adaline", correlation_id: "trace-adaline", event_type: "no.such" };
  await ws.post("/v1/sweeps", { request_id: crypto.randomUUID(), confirm_duplicates: true, filter });
  expect(await tablesHolding("adaline")).toEqual([
    "actions",
    "audit",
    "deliveries",
    "events",
    "idempotency_keys",
    "payloads",
    "responses",
    "sweeps",
  ]);
  const digests =
    await waybill.sql`select encode(digest, 'hex') as digest from idempotency_keys where event_id = ${ids[0]}
    union all select encode(mac, 'hex') from events where id = ${ids[0]}`;

  const request = { request_id: crypto.randomUUID(), resource: about("adaline").resource };
  const erasure = await ws.post("/v1/erasures", request);

  expect(erasure).toMatchObject({ status: "completed", deliveries_ended: 1 });
  expect(await ws.post("/v1/erasures", request)).toEqual(erasure);
  expect(await tablesHolding("adaline", "203.0.113.77")).toEqual([]);
  expect(await tablesHolding("bertrand")).toContain("responses");
  expect(await tablesHolding(...digests.map(({ digest }) => digest))).toEqual([]);
  expect(await ws.get(`/v1/events/${ids[0]}`)).toMatchObject({ payload_state: "erased", type: "user.updated" });
  const [evidence] = await delivered.deliveries();
  expect(evidence).toMatchObject({ status: "delivered", outbound: { state: "erased" }, available_actions: [] });
  expect(evidence.attempts).toHaveLength(1);
  const [ended] = await paused.summaries();
  expect((await ws.get(`/v1/deliveries/${ended.id}`)).next_step.code).toBe("payload_erased");
  expect(await paused.health()).toMatchObject({ backlog: 1, dead_letters: 0, unrecoverable: 0 });

  await ws.post(`${paused.path}/resume`);
  expect(endings(await paused.drained())).toEqual({ payload_erased: 1, delivered: 1 });
  expect(paused.receiver.accepted.map(({ id }) => id)).toEqual([ids[1]]);
});

test("a publisher's repeat and a backfill do not bring an erased event back", async () => {
  const ws = await waybill.createWorkspace();
  const { id } = await ws.post("/v1/events", about("cornelia"));
  const unknown = crypto.randomUUID();
  expect(await erase(ws, { event_ids: [id, unknown] })).toMatchObject({ events: 1, not_found: [unknown] });

  expect((await ws.post("/v1/events", about("cornelia"))).id).toBe(id);
  await using added = await addTarget(ws);
  expect((await ws.post(`${added.path}/backfill/preview`, { from: "2020-01-01T00:00:00Z" })).total).toBe(0);
  expect(await tablesHolding("cornelia")).toEqual([]);
});

test("an erasure waits for a request in flight, and erases what its failure leaves", async () => {
  const ws = await waybill.createWorkspace({ private_networks: true });
  const [arrived, gate] = [Promise.withResolvers(), Promise.withResolvers()];
  let requests = 0;
  async function respond() {
    arrived.resolve(++requests);
    await gate.promise;
    return new Response("desmond is unknown", { status: 500 });
  }
  await using target = await addTarget(ws, { respond, retry: { ...AT_ONCE, timeout_seconds: 30 } });
  const { id } = await ws.post("/v1/events", about("desmond"));
  await arrived.promise;

  const erasure = await erase(ws, { event_ids: [id] });
  expect(erasure.status).toBe("running");
  gate.resolve();
  await completed(ws, erasure);

  expect(endings(await target.drained())).toEqual({ payload_erased: 1 });
  expect(requests).toBe(1);
  expect(await tablesHolding("desmond")).toEqual([]);
});

test("a device loses its readings, names and addresses, also those read ahead, and can go on reporting", async () => {
  const ws = await waybill.createWorkspace();
  const gate = Promise.withResolvers();
  const respond = () => gate.promise.then(() => new Response());
  await using target = await addTarget(ws, { respond, retry: { timeout_seconds: 30 } });
  await ws.post(`${target.path}/pause`);
  const device = await ws.createDevice({ name: "evangeline-watch", external_id: "evangeline-1" });
  await ws.post(`/v1/devices/${device.id}/capture`);
  const [udp, frame] = [await waybill.udp(), framesOf(device.credential)];
  await ws.publish();
  for (const sequence of [0, 1, 2]) await udp.confirm(frame(sequence));
  await ws.patch(`/v1/devices/${device.id}`, { name: "evangeline-band" });
  await udp.confirm(frame(3));
  await waybill.sql`insert into readings (workspace_id, device_id, reading_ms, event_id, content)
    values (${ws.id}, ${device.id}, 1, ${crypto.randomUUID()}, '{"note":"evangeline"}')`;
  await ws.post(`${target.path}/resume`);
  await until(async () => (await target.started()) === 1);

  const erasure = await erase(ws, { resource: { type: "device", id: device.id } });
  gate.resolve();

  expect(erasure).toMatchObject({ status: "completed", kept_readings: 1, deliveries_ended: 4 });
  expect(await tablesHolding("evangeline")).toEqual([]);
  expect(await tablesHolding("127.0.0.1:")).not.toContain("captures");
  expect(await waybill.sql`select from events where record is not null`).toHaveLength(0);
  expect((await ws.get(`/v1/devices/${device.id}/readings`)).data).toEqual([]);
  await udp.confirm(frame(4));
  const deliveries = await target.drained();
  expect(endings(deliveries)).toEqual({ payload_erased: 4, delivered: 2 });
  expect((await ws.get(`/v1/deliveries/${deliveries[1].id}`)).reading).toMatchObject({
    state: "erased",
    values: null,
    source: "erased",
  });
  expect(target.receiver.accepted.map(({ device_name }) => device_name)).toEqual([undefined, "Erased device"]);
});

test("a resource with more events than one step takes is erased whole", async () => {
  const ws = await waybill.createWorkspace();
  const events = Array(100).fill({ ...about("ferdinand"), idempotency_key: undefined });
  for (let batch = 0; batch < 11; batch++) await ws.post("/v1/events", { events });

  expect((await completed(ws, await erase(ws, { resource: events[0].resource }))).events).toBe(1100);
  expect(await tablesHolding("ferdinand")).toEqual([]);
});

test("it refuses audit events and an unclear scope, and reaches no other workspace", async () => {
  const [ws, other] = [await waybill.createWorkspace(), await waybill.createWorkspace()];
  const { id } = await other.post("/v1/events", about("gwendolyn"));
  const [entry] = (await ws.get("/v1/audit")).data;
  const { resource } = about("gwendolyn");

  await expect(erase(ws, { event_ids: [entry.id] })).rejects.toThrow("an audit event");
  await expect(erase(ws, {})).rejects.toThrow("either event_ids or resource");
  await expect(erase(ws, { event_ids: [id], resource })).rejects.toThrow("either event_ids or resource");
  expect(await erase(ws, { event_ids: [id] })).toMatchObject({ events: 0, not_found: [id] });
  expect(await erase(ws, { resource })).toMatchObject({ events: 0 });
  expect((await other.get(`/v1/events/${id}`)).payload_state).toBe("available");
});

test("the console erases one event, or a resource", async () => {
  const ws = await waybill.createWorkspace();
  const { ids } = await ws.post("/v1/events", { events: [about("horatio"), about("isadora")] });
  const admin = await signedIn(waybill, ws, "admin");

  expect((await (await admin.get(`/events/${ids[0]}/erase`)).submit()).text("main")).toContain("has been erased");
  const form = await admin.get("/settings/erasures/new");
  const list = await form.submit({ "resource.type": "user", "resource.id": "user-isadora" });
  expect(list.all("#erasures tbody tr")).toHaveLength(2);
  expect(await tablesHolding("horatio", "isadora")).toEqual([]);
});
