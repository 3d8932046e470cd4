import { expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { batchId } from "../../src/events/ids.ts";
import { generateSecret } from "../../src/protocol/signature.ts";
import { buildRequest } from "../../src/transports/http/request.ts";

const current = generateSecret();
const plainHmac = (secret, body) => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;

function member() {
  const id = crypto.randomUUID();
  const envelope = JSON.stringify({ id, type: "order.paid", version: 1, payload: { a: "é" } });
  return { delivery_id: crypto.randomUUID(), event_id: id, attempt: 4, envelope };
}

function build(parts) {
  const secrets = { current, previous: null };
  const defaults = { events: [member()], rendering: "json", listForm: false, secrets, auth: null };
  return buildRequest({ ...defaults, ...parts }, Date.now());
}

test("a single event is named in the headers and signed both ways", () => {
  const only = member();
  const { body, headers } = build({ events: [only] });
  expect(new Webhook(current).verify(body, headers)).toEqual(JSON.parse(only.envelope));
  expect(headers).toMatchObject({
    "x-struct-signature": plainHmac(current, only.envelope),
    "x-struct-event": "order.paid",
    "x-struct-event-id": only.event_id,
    "x-struct-delivery-id": only.delivery_id,
    "x-struct-attempt": "4",
    "webhook-id": only.event_id,
  });
});

test("during an overlap both secrets verify, and the plain signature keeps the old one", () => {
  const previous = generateSecret();
  const { body, headers } = build({ secrets: { current, previous } });
  for (const secret of [current, previous]) expect(new Webhook(secret).verify(body, headers)).toBeObject();
  expect(headers["x-struct-signature"]).toBe(plainHmac(previous, body));
});

test("a batch has no per-event headers, and an ID that follows from its members", () => {
  const [a, b] = [member(), member()];
  const { body, headers } = build({ events: [a, b], listForm: true });
  expect(new Webhook(current).verify(body, headers)).toHaveLength(2);
  expect(Object.keys(headers).filter((name) => name.startsWith("x-struct"))).toEqual(["x-struct-signature"]);
  expect(headers["webhook-id"]).toBe(batchId([b.event_id, a.event_id]));
  expect(headers["webhook-id"]).not.toBe(batchId([a.event_id]));
  expect(headers["webhook-id"]).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
});

test.each([
  [{ type: "bearer", token: "t" }, { authorization: "Bearer t" }],
  [{ type: "splunk", token: "t" }, { authorization: "Splunk t" }],
  [{ type: "basic", username: "test", password: "123£" }, { authorization: "Basic dGVzdDoxMjPCow==" }],
  [{ type: "header", name: "X-Api-Key", value: "t" }, { "x-api-key": "t" }],
])("auth %j", (auth, expected) => {
  expect(build({ auth }).headers).toMatchObject(expected);
});
