import { expect, test } from "bun:test";
import { Webhook } from "standardwebhooks";
import { ENVELOPE_EXAMPLE } from "../../src/api/openapi/examples.ts";
import { verifySignature } from "../../src/kit/receiver.ts";
import { structSignature } from "../../src/protocol/signature.ts";
import { startReceiver } from "../support/receiver.ts";
import { startWaybill } from "../support/waybill.ts";
import { projectOf } from "./page-code.ts";

const { page, evaluate } = await projectOf("docs/webhooks.md");
const [, head, body] = page.match(/```http\n.*?\n(.*?)\n\n(.*?)\n```/s);
const shown = { headers: Object.fromEntries(head.split("\n").map((line) => line.split(": "))), body };
const [shownSecret] = page.match(/whsec_[^`\s]{20,}/);

test("the page's request is rightly signed", () => {
  verifySignature(shown, { secrets: shownSecret, toleranceSeconds: Infinity });
  expect(shown.headers["x-struct-signature"]).toBe(structSignature(shownSecret, body));
  expect(Number(shown.headers["content-length"])).toBe(body.length);
  expect(JSON.parse(body)).toEqual(ENVELOPE_EXAMPLE);
});

test("the page's ways to verify take real bodies that are not JSON, during a rotation too", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  const secret = shownSecret;
  for (const format of ["cef", "splunk-hec"]) {
    const { id } = await ws.createDestination(receiver, { format, secret, batch: { max_events: 10 } });
    await ws.post(`/v1/destinations/${id}/rotate-secret`);
  }
  await ws.post("/v1/events", { events: [1, 2].map((n) => ({ type: "a.b", payload: { n, city: "Zürich" } })) });
  const requests = (await receiver.waitFor(2)).map(({ headers, body }) => ({ headers, body }));
  for (const request of requests) {
    verifySignature(request, { secrets: secret });
    new Webhook(secret).verify(request.body, request.headers, { jsonParse: false });
  }

  const [first] = requests;
  const timestamp = "1000";
  const signature = new Webhook(secret).sign("id", new Date(timestamp * 1000), body);
  const old = { body, headers: { "webhook-id": "id", "webhook-timestamp": timestamp, "webhook-signature": signature } };
  const cases = [...requests, { ...first, body: first.body.trim() }, { ...first, headers: {} }, old];
  const refusals = await evaluate(`import { refusalOf } from "./verify.mjs";
    const cases = ${JSON.stringify(cases)};
    console.log(JSON.stringify(cases.map(({ headers, body }) => refusalOf(headers, Buffer.from(body), "${secret}"))));`);
  expect(refusals).toEqual([null, null, 401, 401, 503]);
});
