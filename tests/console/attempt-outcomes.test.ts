import { expect, test } from "bun:test";
import { openScene } from "../recovery/scene.ts";
import { startWaybill } from "../support/waybill.ts";
import { signedIn } from "./visitor.ts";

test("a trace promises no retry for the attempt that was the last", async () => {
  await using waybill = await startWaybill();
  const retry = { max_attempts: 2, backoff_seconds: 0, jitter_seconds: 0 };
  await using scene = await openScene(waybill, { status: 503, destination: { retry } });
  const [id] = await scene.fail();
  const viewer = await signedIn(waybill, scene, "viewer");
  expect((await viewer.get(`/deliveries/${id}`)).texts(".cycle .badge")).toEqual(["To retry", "Failed"]);
});
