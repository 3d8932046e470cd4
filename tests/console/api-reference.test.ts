import { expect, test } from "bun:test";
import { startWaybill } from "../support/waybill.ts";
import { signedIn } from "./visitor.ts";

test("the API reference marks what publishing requires, and shows examples, webhooks and error codes", async () => {
  await using waybill = await startWaybill();
  const user = await signedIn(waybill, await waybill.createWorkspace());
  const page = await user.get("/settings/api");

  const publishing = page.texts(".operation").find((text) => text.includes("Publish one event"));
  for (const name of ["type", "payload", "events"]) expect(publishing).toMatch(new RegExp(`(?<!\\.)${name} required`));
  expect(publishing).toContain("Repeating it gives the first event's ID");
  expect(publishing).not.toContain("idempotency_key required");
  expect(publishing).toContain('"idempotency_key": "order-1042-paid"');
  for (const shown of ["webhook-signature", '"idempotency_conflict"']) expect(page.text()).toContain(shown);
});
