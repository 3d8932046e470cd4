import { expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { isTelemetry, verifySignature, verifyWebhook } from "waybill/receiver";
import { generateSecret } from "../../src/protocol/signature.ts";
import { signedHeaders } from "./signed-request.ts";

const [secret, other] = [generateSecret(), generateSecret()];
const event = { id: "e1", type: "telemetry.received", timestamp: "2027-01-01T00:00:00.000Z", payload: { a: "é" } };
const body = JSON.stringify(event);
const refusal = (reason, status = 401) => expect.objectContaining({ name: "WebhookError", reason, status });
const verify = (headers, options = {}) => verifyWebhook({ body, headers }, { secrets: secret, ...options });

test("a request signed by the standardwebhooks package verifies in every form of body and headers", () => {
  const plain = signedHeaders(secret, body);
  const capitals = Object.fromEntries(Object.entries(plain).map(([name, value]) => [name.toUpperCase(), value]));
  const bytes = new TextEncoder().encode(body);
  for (const headers of [plain, capitals, new Headers(plain)]) {
    for (const form of [body, bytes, bytes.buffer]) {
      expect(verifyWebhook({ body: form, headers }, { secrets: secret })).toEqual([event]);
    }
  }
});

test("a batch gives its members", () => {
  const events = [event, { ...event, id: "e2", type: "order.paid" }];
  const batch = JSON.stringify(events);
  const verified = verifyWebhook({ body: batch, headers: signedHeaders(secret, batch) }, { secrets: secret });
  expect(verified).toEqual(events);
  expect(verified.map(isTelemetry)).toEqual([true, false]);
});

test("any of several secrets may match any of several signatures", () => {
  const headers = signedHeaders(secret, body);
  headers["webhook-signature"] = `v1,c2hvcnQ= v2,é ${headers["webhook-signature"]}`;
  expect(verify(headers, { secrets: [other, secret] })).toEqual([event]);
  expect(() => verify(headers, { secrets: [other] })).toThrow(refusal("bad_signature"));
});

test.each(["an imported secret", "whsec_not base64!", "whsec_"])("the secret %p is used as raw bytes", (raw) => {
  const signer = new Webhook(Buffer.from(raw), { format: "raw" });
  expect(verify(signedHeaders(signer, body), { secrets: raw })).toEqual([event]);
});

test("a changed body, ID or timestamp is refused", () => {
  const headers = signedHeaders(secret, body);
  const later = String(Number(headers["webhook-timestamp"]) + 1);
  for (const changed of [
    signedHeaders(secret, `${body} `),
    { ...headers, "webhook-id": "e2" },
    { ...headers, "webhook-timestamp": later },
    { ...headers, "webhook-timestamp": "soon" },
  ]) {
    expect(() => verify(changed)).toThrow(refusal("bad_signature"));
  }
});

test.each([-400, 400])("a request signed %d s from now is stale, whatever else it carries", (seconds) => {
  const headers = signedHeaders(secret, body, new Date(Date.now() + seconds * 1000));
  expect(() => verify(headers, { allowStructSignature: true })).toThrow(refusal("stale_timestamp", 503));
  expect(verify(headers, { toleranceSeconds: 600 })).toEqual([event]);
});

test("x-struct-signature alone counts only when asked for", () => {
  const headers = { "x-struct-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
  expect(() => verify(headers)).toThrow(refusal("missing_signature"));
  expect(verify(headers, { allowStructSignature: true })).toEqual([event]);
  expect(() => verify(headers, { allowStructSignature: true, secrets: other })).toThrow(refusal("bad_signature"));
});

test("another format verifies but is no envelope", () => {
  const request = { body: "CEF:0|Waybill", headers: signedHeaders(secret, "CEF:0|Waybill") };
  expect(verifySignature(request, { secrets: secret })).toBeUndefined();
  expect(() => verifyWebhook(request, { secrets: secret })).toThrow(refusal("not_an_envelope"));
});

test("a missing secret or a parsed body is the caller's mistake", () => {
  const headers = signedHeaders(secret, body);
  for (const secrets of [undefined, "", [], [secret, ""]])
    expect(() => verify(headers, { secrets })).toThrow(TypeError);
  expect(() => verifyWebhook({ body: event, headers }, { secrets: secret })).toThrow("not parsed JSON");
});
