import { ok } from "node:assert/strict";
import { MAX_BATCH_RECORDS } from "../../../src/protocol/codec.ts";
import { createWorkspace } from "../../support/client.ts";
import { framesOf, openUdp } from "../../support/udp.ts";
import { addDestination, fleet, NEVER, range } from "../fixtures.ts";
import { medians, paced, percentile, rateDuring, webhookDelays } from "../measure.ts";
import { WARM_UP_MS, WINDOW_MS } from "../options.ts";
import { measured, millis, percent, under } from "../report.ts";
import { openStage } from "../stage.ts";
import { clockMs } from "../system.ts";

const FRAMES_A_SECOND = 50;
const FRAMES = (FRAMES_A_SECOND * (WARM_UP_MS + WINDOW_MS)) / 1000;

async function measureNeighbour() {
  await using stage = await openStage(await fleet(1, 500));
  const server = await stage.serve();
  const admin = await createWorkspace(server.url);
  for (const _ of range(100)) await addDestination(admin, "failing", { rule: NEVER });
  const frameOf = framesOf((await admin.createDevice()).credential);
  const frames = range(FRAMES).map((sequence) => frameOf(sequence, Array(MAX_BATCH_RECORDS).fill({ temperature: 4 })));
  const udp = await openUdp(server.udpPort);
  let sent = 0;
  async function sendSteadily() {
    const startMs = clockMs();
    for (const frame of frames) {
      udp.send(frame);
      await Bun.sleep(Math.max(0, startMs + (++sent * 1000) / FRAMES_A_SECOND - clockMs()));
    }
  }
  const neighbour = await paced(await stage.load(server), 20, () =>
    rateDuring("skipped readings", stage, () => sent * MAX_BATCH_RECORDS, sendSteadily),
  );
  const delays = await webhookDelays(neighbour);
  udp.close();
  const acknowledged = new Set(udp.replies).size;
  ok((await stage.readings()) >= acknowledged * MAX_BATCH_RECORDS, "There are more receipts than stored readings.");
  return { slowestMs: percentile(delays, 1), share: acknowledged / FRAMES };
}

export async function skipping() {
  const { slowestMs, share } = await medians(measureNeighbour);
  const work = "A neighbour's slowest webhook, beside 12,750 readings a second that 100 destinations skip";
  return [
    measured(work, slowestMs, millis, under(500)),
    // Shedding the busy device's frames would also keep the neighbour quick.
    { work: "The frames of those readings that were acknowledged", ours: percent(share) },
  ];
}
