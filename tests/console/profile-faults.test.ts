import { expect, test } from "bun:test";
import { startWaybill } from "../support/waybill.ts";
import { signedIn } from "./visitor.ts";

test("a refused profile names the field at fault as the editor shows it", async () => {
  await using waybill = await startWaybill();
  const admin = await signedIn(waybill, await waybill.createWorkspace(), "admin");
  const refused = await admin.submit("/profiles/new", { "fields.0.max": "-50" });
  expect([refused.status, refused.text("[role=alert]")]).toEqual([
    400,
    expect.stringMatching(/^temperature: Max must/),
  ]);
});
