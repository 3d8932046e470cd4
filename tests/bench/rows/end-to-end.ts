import { DEVICES, fleet, WIDE_OPEN } from "../fixtures.ts";
import { graphileRate } from "../graphile.ts";
import {
  arrivals,
  compare,
  endToEndRate,
  medians,
  paced,
  percentile,
  rateDuring,
  verifyStored,
  webhookDelays,
} from "../measure.ts";
import { atLeast, compared, figure, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";

const PERCENTILES = [0.5, 0.95, 0.99];

export async function flowRate(label, fixture) {
  await using stage = await openStage(fixture);
  const load = await stage.load(await stage.serve());
  const rate = await endToEndRate(label, stage, load);
  await verifyStored(stage, load);
  return rate;
}

export async function oneWorkspace() {
  const result = await compare(
    async () => flowRate("one workspace", await fleet(1, DEVICES, WIDE_OPEN.concurrency)),
    async () => flowRate("many workspaces", await fleet()),
  );
  return [compared("End to end in one workspace, against 100", result, perSecond, atLeast(0.5))];
}

async function measureFlow() {
  const baseline = await graphileRate();
  await using stage = await openStage(await fleet());
  const load = await stage.load(await stage.serve());
  const rate = await endToEndRate("full rate", stage, load);
  const sent = await paced(load, rate / 2, () => rateDuring("half rate", stage, arrivals));
  const delays = { receipt: sent.receiptMs, webhook: await webhookDelays(sent) };
  await verifyStored(stage, load);
  const result = { ours: rate, baseline, ratio: rate / baseline };
  for (const [name, values] of Object.entries(delays)) {
    for (const share of PERCENTILES) result[name + share] = percentile(values, share);
  }
  return result;
}

export async function endToEnd() {
  const result = await medians(measureFlow);
  const spread = (name) => ({
    work: `Frame to ${name} at half that rate: 50th, 95th, 99th percentile`,
    ours: `${PERCENTILES.map((share) => figure(result[name + share])).join(", ")} ms`,
  });
  return [
    compared("End to end, one event a request, against tuned Graphile Worker's drain", result, perSecond, atLeast(0.8)),
    spread("receipt"),
    spread("webhook"),
  ];
}
