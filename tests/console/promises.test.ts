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

const STOPS = {
  paused: { label: "Destination paused", pause: true },
  breaker_open: {
    label: "Breaker open",
    failures: 2,
    destination: { breaker: { failures: 2, first_probe_seconds: 300 } },
  },
  held: {
    label: "Held by Retry-After",
    respond: () => new Response(null, { status: 429, headers: { "retry-after": "600" } }),
  },
};

test.each(Object.keys(STOPS))("the list says what keeps a delivery from leaving: %s", async (stopped_by) => {
  const { label, pause, failures = 1, ...receiving } = STOPS[stopped_by];
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, receiving);
  await scene.fail(failures);
  if (pause) await scene.pause();
  await scene.publish();

  expect(await scene.search()).toMatchObject([
    { status: "pending", stopped_by },
    ...Array(failures).fill({ status: "failed", stopped_by: null }),
  ]);
  const viewer = await signedIn(waybill, scene, "viewer");
  expect((await viewer.get("/deliveries?status=pending")).texts("tbody .muted")).toEqual([label]);
});
