import { afterAll, expect, test } from "bun:test";
import { signedIn, visitor } from "../console/visitor.ts";
import { createTestDatabase } from "../support/database.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill({ env: { WAYBILL_SIEM_VENDOR: "Acme|Co", WAYBILL_SIEM_PRODUCT: "Shop" } });
afterAll(() => wb.dispose());

const TYPE = "security.login_failed";
const FACTS = {
  type: TYPE,
  occurred_at: "2020-03-01T10:00:00+02:00",
  actor: { id: "u-17", name: "a=b" },
  source_ip: "192.0.2.7",
  outcome: "failure",
};
const OCCURRED_MS = Date.parse(FACTS.occurred_at);
const classify = (ws, class_uid, activity_id) =>
  ws.put(`/v1/event-types/${TYPE}`, { description: "d", ocsf: { class_uid, activity_id } });

async function collector(format, fields = {}, server = wb) {
  const receiver = startReceiver();
  const ws = await server.createWorkspace();
  const { id } = await ws.createDestination(receiver, { format, ...fields });
  async function received(cause) {
    const count = receiver.requests.length + 1;
    await cause();
    return (await receiver.waitFor(count)).at(-1);
  }
  const send = (event = {}) => received(() => ws.publish({}, { ...FACTS, ...event }));
  return { ws, id, receiver, received, send, [Symbol.asyncDispose]: receiver.close };
}

test("the envelope has the publisher's facts, while history goes by acceptance", async () => {
  await using c = await collector("json");
  const { json } = await c.send({ source_ip: "::ffff:192.0.2.7" });
  const { occurred_at: _, ...facts } = FACTS;
  expect(json).toMatchObject({ ...facts, timestamp: "2020-03-01T08:00:00.000Z" });
  expect((await c.ws.get("/v1/deliveries")).data[0].created_at).toBe(json.received_at);
  for (const bad of [
    { source_ip: "host" },
    { source_ip: "fe80::1%eth0" },
    { outcome: "maybe" },
    { actor: {} },
    { occurred_at: "2020-03-01" },
    { occurred_at: "1969-12-31T00:00:00Z" },
  ]) {
    const { body } = await c.ws.call("POST", "/v1/events", { type: TYPE, payload: {}, ...bad });
    expect(body.errors[0].field).toBe(Object.keys(bad)[0]);
  }
});

test("CEF maps the facts, and keeps each value within its key's type", async () => {
  await using c = await collector("cef");
  await classify(c.ws, 3002, 1);
  const { body } = await c.send();
  expect(body).toStartWith(`CEF:0|Acme\\|Co|Shop|1|${TYPE}|`);
  expect(body).toContain(`rt=${OCCURRED_MS} act=Logon outcome=failure suid=u-17 suser=a\\=b src=192.0.2.7 `);
  const overIpv6 = (await c.send({ source_ip: "2001:DB8:0::1" })).body;
  expect(overIpv6).toContain(" c6a2=2001:db8::1 ");
  expect(overIpv6).not.toContain(" src=");
  const versioned = async (n) => (await c.send({ resource: { type: "t", id: "1", version: { $integer: n } } })).body;
  expect(await versioned("9223372036854775807")).toContain(" cn1=9223372036854775807 ");
  const tooWide = await versioned("9223372036854775808");
  expect(tooWide).toContain(" flexString2=9223372036854775808 ");
  expect(tooWide).not.toContain("cn1");
});

test("OCSF has the entry's class, with the attributes that the class requires", async () => {
  await using c = await collector("ocsf");
  const user = { uid: "u-17", name: "a=b" };
  expect((await c.send()).json).toMatchObject({ class_uid: 0, status_id: 2, actor: { user } });
  const resource = { type: "account", id: "u-9" };
  for (const [class_uid, category_uid, required] of [
    [3001, 3, { user: { uid: "u-9" } }],
    [3002, 3, { user, service: { name: "Shop" } }],
    [3004, 3, { entity: { type: "account", uid: "u-9" } }],
    [6001, 6, { web_resources: [{ uid: "u-9" }] }],
    [6003, 6, { api: { operation: TYPE } }],
  ]) {
    await classify(c.ws, class_uid, 1);
    expect((await c.send({ resource })).json).toMatchObject({
      ...required,
      class_uid,
      category_uid,
      type_uid: class_uid * 100 + 1,
      time: OCCURRED_MS,
      status_id: 2,
      actor: { user },
      src_endpoint: { ip: "192.0.2.7" },
      metadata: { product: { name: "Shop", vendor_name: "Acme|Co" } },
    });
  }
});

test("a summary carries its count", async () => {
  const subscribed = { event_types: ["waybill.audit.user.sign_in_failed"] };
  for (const [format, count] of [
    ["cef", " cnt=1 "],
    ["ocsf", '"count":1,"'],
  ]) {
    await using c = await collector(format, subscribed);
    const { email } = await signedIn(wb, c.ws);
    const { body } = await c.received(() => visitor(wb.url).submit("/login", { email, password: "not the password" }));
    expect(body.split(/msg=|"unmapped"/)[0]).toContain(count);
  }
});

test("a cycle keeps its bytes when the catalogue and the settings change, and new events follow them", async () => {
  const database = await createTestDatabase();
  const before = await startWaybill({ database });
  await using c = await collector("ocsf", { retry: { backoff_seconds: 600 } }, before);
  await classify(c.ws, 3002, 1);
  c.receiver.respondWith(() => 500);
  const first = await c.send();
  await until(async () => (await c.ws.get("/v1/deliveries")).data[0].next_attempt_at);
  await classify(c.ws, 6003, 2);
  await before.dispose();

  const after = await startWaybill({ database, env: { WAYBILL_SIEM_PRODUCT: "Shop" } });
  try {
    c.receiver.respondWith(() => 200);
    expect((await c.received(() => after.advanceClock(3_600_000))).body).toBe(first.body);
    const { json } = await c.received(() => after.workspace(c.ws).publish({}, FACTS));
    expect([json.class_uid, json.metadata.product.name]).toEqual([6003, "Shop"]);
  } finally {
    await after.dispose();
    await database.drop();
  }
});
