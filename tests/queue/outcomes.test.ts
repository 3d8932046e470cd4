import { expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { createAuthority } from "../support/certificates.ts";
import { rowOf } from "../support/history.ts";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const named = ({ url }) => url.replace("127.0.0.1", "receiver.test");

test("each row of the outcome table", async () => {
  const authority = createAuthority();
  const answers = { "receiver.test": ["127.0.0.1"], "mixed.test": ["127.0.0.1", "::1"] };
  await using scene = await startScene({ resolve: async (host) => answers[host] ?? [] });
  const secure = (certificate) => ({ certificate, url: named, tls: { ca_pem: authority.pem } });
  const delivered = ["delivered", null, 1];
  const retried = (category) => ["attempt_limit", category, 2];
  const permanent = (category) => ["permanent", category, 1];
  const rows = [
    [{ respond: () => 204 }, delivered],
    [secure(authority.issue("receiver.test")), delivered],
    ...[408, 429, 500, 503].map((status) => [{ respond: () => status }, retried("http_transient")]),
    ...[302, 400, 410].map((status) => [{ respond: () => status }, permanent("http_permanent")]),
    [{ respond: hang, retry: { timeout_seconds: 0.05 } }, retried("timeout")],
    [{ url: () => "https://unknown.test/" }, retried("dns")],
    [{ certificate: authority.issue("a.test"), url: ({ port }) => `http://127.0.0.1:${port}` }, retried("network")],
    [secure(authority.issue("receiver.test", { expired: true })), retried("tls")],
    [secure(authority.issue("other.test")), retried("tls")],
    [{ url: ({ port }) => `http://mixed.test:${port}/` }, permanent("configuration")],
  ];
  const targets = [];
  for (const [fields] of rows) {
    targets.push(await scene.add({ ...fields, retry: { ...AT_ONCE, max_attempts: 2, ...fields.retry } }));
  }
  await scene.publish();

  const results = [];
  for (const target of targets) {
    const [{ terminal_reason, status, error_category, attempts }] = await target.drained();
    results.push([terminal_reason ?? status, error_category, attempts.length]);
  }
  expect(results).toEqual(rows.map(([, expected]) => expected));
});

test("every attempt has the same bytes and IDs, a higher number, and valid signatures", async () => {
  await using scene = await startScene({ respond: ({ number }) => (number < 3 ? 500 : 200), retry: AT_ONCE });
  const payload = '{"zz":1.10,\n"a":"é","big":9007199254740993}';
  const event = await scene.ws.post("/v1/events", `{"type":"order.paid","payload":${payload}}`);
  const [delivery] = await scene.drained();

  const { requests } = scene.receiver;
  expect(requests.map(({ headers }) => headers["x-struct-attempt"])).toEqual(["1", "2", "3"]);
  expect(requests[0].body).toEndWith(`"payload":${payload.replace("\n", "")}}`);
  for (const { body, headers } of requests) {
    expect(body).toBe(requests[0].body);
    expect(new Webhook(scene.secret).verify(body, headers)).toMatchObject({ id: event.id });
    expect(headers).toMatchObject({
      "x-struct-signature": `sha256=${createHmac("sha256", scene.secret).update(body).digest("hex")}`,
      "x-struct-event": "order.paid",
      "x-struct-event-id": event.id,
      "x-struct-delivery-id": delivery.id,
      "webhook-id": event.id,
    });
  }
});

test("a resolver that fails once leaves a dns attempt, then the delivery", async () => {
  let lookups = 0;
  const resolve = async () => (lookups++ === 0 ? Promise.reject(new Error("SERVFAIL")) : ["127.0.0.1"]);
  await using scene = await startScene({ resolve, url: named, retry: AT_ONCE });
  await scene.publish();
  expect((await scene.drained())[0].attempts).toMatchObject([
    { outcome: "retry", error_category: "dns" },
    { outcome: "delivered", http_status: 200 },
  ]);
});

test("a name that turns to a forbidden address between attempts gets nothing more", async () => {
  const answers = [["127.0.0.1"], ["::ffff:127.0.0.1"]];
  const resolve = async () => answers.shift();
  await using scene = await startScene({ resolve, url: named, respond: () => 500, retry: AT_ONCE });
  await scene.publish();
  expect(await scene.drained()).toMatchObject([{ terminal_reason: "permanent", error_category: "configuration" }]);
  expect(scene.receiver.requests).toHaveLength(1);
});

test("what was altered in the database is not sent, and the rest of its batch is", async () => {
  await using scene = await startScene({ batch: { max_events: 10 }, breaker: { failures: 1 } });
  await scene.ws.post(`${scene.path}/pause`);
  const [altered, ...intact] = await scene.publish(3);
  await scene.wb.sql`update payloads set envelope = replace(envelope, '"n":1', '"n":7')
    where ${rowOf(scene.wb.sql, altered)}`;
  await scene.ws.post(`${scene.path}/resume`);

  const deliveries = await scene.drained();
  expect(endings(deliveries)).toEqual({ permanent: 1, delivered: 2 });
  expect(deliveries[0].error_category).toBe("integrity");
  expect(scene.receiver.accepted.map(({ id }) => id)).toEqual(intact);
  expect((await scene.health()).breaker.state).toBe("closed");
});

test("a cycle keeps its format while each attempt takes the current URL and credentials", async () => {
  await using scene = await startScene({ respond: hang, format: "splunk-hec", splunk: { index: "a" }, retry: AT_ONCE });
  const { ws, receiver } = scene;
  await scene.publish();
  await receiver.waitFor(1);
  await ws.patch(scene.path, { format: "cef", url: `${receiver.url}/new`, auth: { type: "bearer", token: "new" } });
  receiver.respondWith(() => 200);
  receiver.release(500);
  const [delivery] = await scene.drained();
  const [first, second] = receiver.requests;
  expect(first.json).toMatchObject({ index: "a", event: { payload: { n: 1 } } });
  expect(second).toMatchObject({ body: first.body, path: "/hook/new", headers: { authorization: "Bearer new" } });

  const replay = { action: "replay", delivery_ids: [delivery.id], confirm_duplicates: true };
  await ws.post("/v1/recoveries", { request_id: crypto.randomUUID(), ...replay });
  const third = await until(() => receiver.requests[2]);
  expect(third.body).toStartWith("CEF:0|");
  expect(third.headers).toMatchObject({ "x-struct-attempt": "3", "x-struct-delivery-id": delivery.id });
});
