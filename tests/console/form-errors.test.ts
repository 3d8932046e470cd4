import { beforeAll, expect, test } from "bun:test";
import { sharedWaybill } from "../recovery/scene.ts";
import { CHANGES, furnish } from "./furnished.ts";
import { signedIn } from "./visitor.ts";

const waybill = sharedWaybill();
let scene = null;
let user = null;

beforeAll(async () => {
  scene = await furnish(waybill, "taken");
  await scene.patch(scene.destination.path, { auth: { type: "bearer", token: "write-only" } });
  user = await signedIn(waybill, scene, "owner", { operator: true });
  return () => scene.receiver.close();
});

const STRING_FIELD = { "fields.0.type": "string", "fields.0.maxBytes": "0" };

test.each([
  [
    "/destinations/:id/edit",
    { event_types: "order.paid, refund?" },
    "Event types: “refund?” must be a type such as order.paid, a prefix such as order.* or orders/*, or *.",
  ],
  [
    "/destinations/:id/edit",
    { url: "https://127.0.0.1:9/elsewhere" },
    "Authorisation: must be given again, or set to None, when the URL moves to another host, port or scheme.",
  ],
  ["/destinations/:id/edit", { device_id: crypto.randomUUID() }, "Device: must be a device of this workspace."],
  [
    "/account/password",
    { current_password: "not the password", password: "a new password" },
    "Present password: is wrong.",
  ],
  [
    "/settings/edit",
    { reading_retention_seconds: "4000" },
    "Days to keep readings: must be a number from 0.01 to 3650.",
  ],
  [
    "/settings/event-types/new",
    { name: "order.lost", description: "An order was lost.", schema: "12" },
    "Schema: must be a JSON Schema, in braces.",
  ],
  ["/devices/new", { name: "Twin", external_id: "taken" }, "Another device has this “External ID”."],
  ["/profiles/new", STRING_FIELD, "temperature, Most bytes: must be a whole number from 1 to 256."],
  [
    "/profiles/new",
    { sample_interval_ms: "5", "time_field.name": "humidity" },
    "Record: Give a sample interval or a time field, not both.",
  ],
])("%s with %j is refused in the form's own words", async (path, fields, words) => {
  expect((await user.submit(scene.pathOf({ path }), fields)).text("[role=alert]")).toBe(words);
});

test("no field of any form is refused in the API's words", async () => {
  const API_WORDS =
    /\b[a-z]+_[a-z_]+\b|\b[a-z]+[A-Z]\w*|\w\.\d+\b(?<!\d\.\d+)|\b(null|string|array|object|NaN|NUL)\b|\/\^/;
  const refusals = new Set();
  for (const route of CHANGES.filter(({ again, access }) => again && access !== "public")) {
    const page = await user.get(scene.pathOf(route));
    const fields = page.all("main .field input, main .field textarea");
    const names = fields.filter(({ type }) => type !== "file").map(({ name }) => name);
    if (names.length === 0) continue;
    for (const text of ["\0", "-1.5 X\0", "9".repeat(300)]) {
      const answer = await page.submit(Object.fromEntries(names.map((name) => [name, text])));
      for (const line of answer.texts("[role=alert] p, small.error")) refusals.add(line.replace(/“.*”/, ""));
    }
  }
  expect(refusals.size).toBeGreaterThan(30);
  expect([...refusals].filter((line) => API_WORDS.test(line))).toEqual([]);
});
