import { afterAll, expect, test } from "bun:test";
import postgres from "postgres";
import { generateSecret } from "../../src/protocol/signature.ts";
import { createEmptyDatabase } from "../support/database.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { projectOf } from "./page-code.ts";

const wb = await startWaybill();
const database = await createEmptyDatabase();
const sql = postgres(database.url, { max: 2 });
afterAll(async () => {
  await sql.end();
  await database.drop();
  await wb.dispose();
});

const platformKey = async (role) => (await wb.operator.post("/v1/platform-keys", { name: role, role })).key;
const env = { WAYBILL_URL: wb.url, WAYBILL_KEY: await platformKey("admin"), DATABASE_URL: database.url };
const guide = await projectOf("docs/guide.md", env);
await sql.unsafe(guide.files["schema.sql"]);
const publisherKey = await platformKey("publisher");
const startRelay = (key = publisherKey) => guide.start("relay.mjs", { WAYBILL_KEY: key });

/** Runs statements as the product's backend would, and gives what they return. */
const backend = (statements) =>
  guide.evaluate(`import postgres from "postgres";
    import { describeEvents, onboard } from "./customers.mjs";
    import { emit, payOrder } from "./orders.mjs";
    import { addEndpoint, portalFrame } from "./portal.mjs";
    const sql = postgres(process.env.DATABASE_URL);
    console.log(JSON.stringify((await (async () => { ${statements} })()) ?? null));
    await sql.end();`);

async function asCustomer(customer, method, path, body = undefined) {
  const answer = await wb.client(env.WAYBILL_KEY).call(method, path, body, { "waybill-workspace": customer });
  expect(answer.status, answer.text).toBeLessThan(300);
  return answer.body;
}

const typesOf = async (customer) =>
  (await asCustomer(customer, "GET", "/v1/events?system=false")).data.map((event) => event.type).reverse();
const outboxHas = (count) => until(async () => (await sql`select from outbox`).length === count);

test("a paid order reaches the customer's receiver once, and shows in their portal", async () => {
  const secret = generateSecret();
  await using receiver = guide.start("receiver.mjs", { WEBHOOK_SECRET: secret, PORT: "0" });
  const url = `http://127.0.0.1:${(await receiver.waitForOutput(/on port (\d+)/))[1]}/`;
  const { id } = await backend(`await describeEvents(); await onboard("c/1", "One"); return onboard("c/1", "One");`);
  await wb.operator.patch(`/v1/workspaces/${id}`, { private_networks: true });
  await sql`insert into orders values ('1042', 'c/1', 19.9)`;
  const { endpoint, frame } = await backend(`
    await payOrder(sql, "1042");
    await payOrder(sql, "1042");
    await sql.begin((tx) => emit(tx, "c/1", { type: "rolled.back", payload: {} }).then(() => tx\`select 1/0\`)).catch(() => {});
    const frame = await portalFrame({ id: "user_81", customer: "c/1", isAdmin: true }, "https://app.example.com");
    return { frame, endpoint: await addEndpoint("c/1", "Accounting", "${url}") };`);
  await asCustomer("c/1", "PATCH", `/v1/destinations/${endpoint.id}`, { secret });

  {
    await using refused = startRelay("wbk_revoked");
    await refused.waitForOutput(/401/);
  }
  const [row] = await sql`select customer, event from outbox`;
  await using _relay = startRelay();
  await outboxHas(0);
  // As if the relay had died between Waybill's commit and its own.
  await sql`insert into outbox (customer, event) values (${row.customer}, ${sql.json(row.event)})`;
  await outboxHas(0);
  expect(await typesOf("c/1")).toEqual(["order.paid"]);

  const delivered = async () => (await asCustomer("c/1", "GET", "/v1/deliveries?status=delivered")).data;
  const delivery = await until(async () => (await delivered())[0]);
  const replay = { request_id: crypto.randomUUID(), action: "replay", confirm_duplicates: true };
  await asCustomer("c/1", "POST", "/v1/recoveries", { ...replay, delivery_ids: [delivery.id] });
  await asCustomer("c/1", "POST", `/v1/destinations/${endpoint.id}/test`, { event_type: "order.paid" });
  await until(async () => (await delivered()).reduce((sum, each) => sum + each.attempt_count, 0) >= 3);
  expect((await sql`select event from inbox`).map(({ event }) => event)).toMatchObject([
    { id: delivery.event_id, workspace_external_id: "c/1", payload: { total: 19.9 } },
  ]);
  expect((await fetch(url, { method: "POST", body: "{}" })).status).toBe(401);

  const portal = await fetch(frame.match(/src="(.*?)"/)[1]);
  expect(portal.headers.get("content-security-policy")).toContain("frame-ancestors https://app.example.com");
  expect(await portal.text()).toContain("Accounting");
});

test("the relay sets a bad event aside, and a customer at its ceiling holds up no other", async () => {
  await using receiver = startReceiver();
  const [full] = await backend(`return Promise.all(["full", "fine"].map((name) => onboard(name, name)));`);
  await wb.operator.patch(`/v1/workspaces/${full.id}`, { limits: { max_pending: 2, outage_reserve: 0 } });
  const destination = await asCustomer("full", "POST", "/v1/destinations", { name: "Paused", url: receiver.url });
  await asCustomer("full", "POST", `/v1/destinations/${destination.id}/pause`);
  await asCustomer("full", "POST", "/v1/events", { events: ["a", "b"].map((type) => ({ type, payload: {} })) });
  await backend(`
    const events = [["full", "c"], ["fine", "a"], ["fine", "no type"], ["nobody", "a"], ["fine", "b"], ["full", "d"]];
    for (const [customer, type] of events) await emit(sql, customer, { type, payload: {} });`);

  await using _relay = startRelay();
  await outboxHas(4);
  expect(await typesOf("fine")).toEqual(["a", "b"]);
  expect([...(await sql`select customer, split_part(refusal, ':', 1) from outbox order by id`.values())]).toEqual([
    ["full", null],
    ["fine", "invalid"],
    ["nobody", "not_found"],
    ["full", null],
  ]);

  await asCustomer("full", "POST", `/v1/destinations/${destination.id}/resume`);
  await receiver.waitFor(2);
  await until(async () => (await sql`update outbox set retry_at = null where refusal is null`).count === 0);
  expect(await typesOf("full")).toEqual(["a", "b", "c", "d"]);
});
