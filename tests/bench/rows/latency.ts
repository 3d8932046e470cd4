import { fleet, range } from "../fixtures.ts";
import { jobOf } from "../graphile.ts";
import { arrivals, compare, median, paced, rateDuring, webhookDelays } from "../measure.ts";
import { WARM_UP_MS, WINDOW_MS } from "../options.ts";
import { atMost, compared, millis } from "../report.ts";
import { openStage } from "../stage.ts";

const PER_SECOND = 50;
const WARM_UP = (PER_SECOND * WARM_UP_MS) / 1000;

async function waybillLatency() {
  await using stage = await openStage(await fleet());
  // The warm-up hears from every device once: a credential's first frame also pays for looking it up.
  const load = await stage.load(await stage.serve(), { devices: WARM_UP });
  const sent = await paced(load, PER_SECOND, async () => {
    await Bun.sleep(WARM_UP_MS);
    await rateDuring("waybill", stage, arrivals);
  });
  return median((await webhookDelays(sent)).slice(WARM_UP));
}

async function graphileLatency() {
  await using stage = await openStage();
  const graphile = await stage.child("graphile", "graphile");
  await graphile.call("start", stage.url);
  const adding = graphile.call("addPaced", range(WARM_UP + (PER_SECOND * WINDOW_MS) / 1000).map(jobOf), PER_SECOND);
  await Bun.sleep(WARM_UP_MS);
  await rateDuring("graphile", stage, arrivals);
  return median((await webhookDelays({ from: 0, sentAt: await adding })).slice(WARM_UP));
}

export async function latency() {
  const result = await compare(waybillLatency, graphileLatency);
  return [compared("Median frame to webhook at 50/s, against default Graphile Worker", result, millis, atMost(2))];
}
