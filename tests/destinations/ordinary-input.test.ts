import { afterAll, expect, test } from "bun:test";
import { createHmac, randomBytes } from "node:crypto";
import { HTTP } from "cloudevents";
import { Webhook } from "standardwebhooks";
import { verifyWebhook } from "../../src/kit/receiver.ts";
import { createAuthority, selfSigned } from "../support/certificates.ts";
import { startReceiver } from "../support/receiver.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);

const FAST = { limits: { rate_per_second: 100 } };

test("event types are matched as written, and by a prefix that ends in a dot, slash or colon", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const event_types = ["push", "Invoice.Paid", "orders/*", "s3:*"];
  const { id } = await ws.createDestination(receiver, { ...FAST, event_types });
  const wanted = ["push", "Invoice.Paid", "orders/create", "s3:ObjectCreated:Put"];
  const unwanted = ["Push", "push.tag", "invoice.paid", "orders", "orders.create", "Orders/create"];
  await ws.post("/v1/events", { events: [...unwanted, ...wanted].map((type) => ({ type, payload: {} })) });

  const requests = await receiver.waitFor(wanted.length);
  expect(requests.map(({ headers }) => headers["x-struct-event"]).sort()).toEqual(wanted.toSorted());
  const found = async (query) => (await ws.get(`/v1/deliveries?${new URLSearchParams(query)}`)).data;
  expect(await found({ destination_id: id })).toHaveLength(wanted.length);
  expect(await found({ event_type: "orders/create" })).toHaveLength(1);
  expect(await found({ event_type: "invoice.paid" })).toBeEmpty();
});

test.each([
  ["json", ({ json }) => json.type],
  ["cloudevents", ({ headers, body }) => HTTP.toEvent({ headers, body }).type],
  ["splunk-hec", ({ json }) => json.event.type],
  ["cef", ({ body }) => body.split("|")[4]],
  ["ocsf", ({ json }) => json.metadata.event_code],
])("%s carries a type with every character that is allowed", async (format, typeOf) => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  await ws.createDestination(receiver, { format });
  const type = "Az09_-./:@#$+~".padEnd(200, "x");
  await ws.publish({}, { type });
  const [request] = await receiver.waitFor(1);
  expect([typeOf(request), request.headers["x-struct-event"]]).toEqual([type, type]);
});

test.each([
  ["hook:p%40ss", "hook:p@ss"],
  ["hook:p@ss:100%", "hook:p@ss:100%"],
  ["j%C3%BCrgen:größe", "jürgen:größe"],
  ["token", "token:"],
  [":token", ":token"],
])("%s in a pasted URL becomes basic auth, and leaves the URL", async (userInfo, expected) => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const url = ` ${receiver.url.replace("//", `//${userInfo}@`)}?a=%20b#top\n`;
  // The console sends null while its Authorisation field says None.
  const created = await ws.createDestination({ url }, { auth: null });
  expect(created).toMatchObject({ url: `${receiver.url}?a=%20b#top`, auth: { type: "basic" } });
  await ws.publish();
  const [{ headers, path }] = await receiver.waitFor(1);
  expect([headers.authorization, path]).toEqual([`Basic ${Buffer.from(expected).toString("base64")}`, "/hook?a=%20b"]);
});

test("a URL with credentials replaces auth in a change, to another origin too, and they are shown nowhere", async () => {
  await using first = startReceiver();
  await using second = startReceiver();
  const ws = await wb.createWorkspace();
  const { id } = await ws.createDestination(first, { auth: { type: "bearer", token: "t" } });
  const changed = await ws.patch(`/v1/destinations/${id}`, { url: second.url.replace("//", "//hook:hunter2@") });
  await ws.publish();
  expect((await second.waitFor(1))[0].headers.authorization).toBe(`Basic ${btoa("hook:hunter2")}`);
  const audit = await ws.get("/v1/audit");
  expect(audit.data[0].details.changed).toEqual(["url", "auth"]);
  expect(JSON.stringify([changed, await ws.get("/v1/destinations"), audit, wb.logs])).not.toContain("hunter2");
});

test.each(["base64", "hex"])("a %s secret without whsec_ verifies as text and decoded", async (encoding) => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const [old, current] = [1, 2].map(() => randomBytes(32).toString(encoding));
  const { id } = await ws.createDestination(receiver, { secret: old });
  await ws.post(`/v1/destinations/${id}/rotate-secret`, { secret: current });
  await ws.publish();

  const [{ headers, body, json }] = await receiver.waitFor(1);
  for (const secret of [old, current]) {
    expect(new Webhook(secret).verify(body, headers)).toEqual(json);
    expect(new Webhook(secret, { format: "raw" }).verify(body, headers)).toEqual(json);
    expect(verifyWebhook({ body, headers }, { secrets: secret })).toEqual([json]);
  }
  expect(headers["x-struct-signature"]).toBe(`sha256=${createHmac("sha256", old).update(body).digest("hex")}`);
});

test("a short secret is refused in a change and a rotation too", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const path = `/v1/destinations/${(await ws.createDestination(receiver, { secret: "sixteen letters!" })).id}`;
  await expect(ws.patch(path, { secret: "x" })).rejects.toThrow("at least 16 characters");
  await expect(ws.post(`${path}/rotate-secret`, { secret: "x".padEnd(20) })).rejects.toThrow("at least 16 characters");
});

test("a ca_pem that can verify nothing is refused with the cause", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const authority = createAuthority();
  const expired = selfSigned("127.0.0.1", { from: "20200101", until: "20200201" }).cert;
  const save = (ca_pem) => ws.createDestination(receiver, { tls: { ca_pem } });
  for (const [pem, cause] of [
    [authority.issue("127.0.0.1").cert, /a server's certificate, issued by .*test-root/],
    [authority.issueIntermediate().cert, /an intermediate authority, issued by .*test-root/],
    [expired, /expired on 2020-02-01/],
    [selfSigned("127.0.0.1", { from: "20900101" }).cert, /not valid before 2090-01-01/],
  ]) {
    await expect(save(pem)).rejects.toThrow(cause);
  }
  const { id } = await save(expired + authority.issueIntermediate().cert + authority.pem);
  await expect(ws.patch(`/v1/destinations/${id}`, { tls: { ca_pem: expired } })).rejects.toThrow("expired");

  // A saved authority that has since expired must not block other changes.
  await wb.sql`update destinations set tls = ${JSON.stringify({ ca_pem: expired })} where id = ${id}`;
  await using restarted = await startWaybill({ database: wb.database });
  const resent = { name: "renamed", tls: { ca_pem: expired.replaceAll("\n", "\r\n") } };
  expect((await restarted.workspace(ws).patch(`/v1/destinations/${id}`, resent)).name).toBe("renamed");
});

test("a receiver's self-signed certificate serves as its own ca_pem", async () => {
  const certificate = selfSigned("127.0.0.1");
  await using receiver = startReceiver({ tls: certificate });
  const ws = await wb.createWorkspace();
  await ws.createDestination(receiver, { tls: { ca_pem: certificate.cert } });
  const { id } = await ws.publish();
  expect((await receiver.waitFor(1))[0].json.id).toBe(id);
});
