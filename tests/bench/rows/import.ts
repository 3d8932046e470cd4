import { equal } from "node:assert/strict";
import { adminOf, fleet, importCsv, range } from "../fixtures.ts";
import { medians, paced, percentile, rateDuring, sendAll, verifyStored } from "../measure.ts";
import { scaled } from "../options.ts";
import { atMost, compared, millis, percent } from "../report.ts";
import { openStage } from "../stage.ts";
import { memoryMb } from "../system.ts";

const FRAMES_A_SECOND = 500;

/** The frames go to the process and the workspace that take the import. */
async function timeImport(count) {
  const fixture = await fleet(1, 500);
  const [workspace] = fixture.workspaces;
  await using stage = await openStage(fixture);
  const server = await stage.serve({ roles: "gateway,web" });
  const load = await stage.load(server);
  await sendAll(load, fixture.devices);

  const lines = ["name,external_id", ...range(count).map((number) => `new-${number},serial-${number}`)];
  let imported = 0;
  let rate = null;
  const { acknowledged, receiptMs } = await paced(load, FRAMES_A_SECOND, async () => {
    const run = async () => {
      await importCsv(adminOf(server, workspace), workspace.profileId, lines);
      imported = count;
    };
    rate = await rateDuring(`${count} devices`, stage, () => imported, run);
  });
  equal(await stage.count("credentials"), fixture.devices + count);
  await verifyStored(stage, load);
  const peakMb = memoryMb(server.pid, "VmHWM");
  return { ms: (count * 1000) / rate, acknowledged, longestMs: percentile(receiptMs, 1), peakMb };
}

export async function importDevices() {
  const result = await medians(async () => {
    const [small, large] = [await timeImport(scaled(10_000)), await timeImport(scaled(100_000))];
    return { ...large, ours: large.ms, baseline: small.ms, ratio: large.ms / small.ms };
  });
  return [
    compared("Importing 100,000 devices, against 10,000", result, millis, atMost(12)),
    {
      work: "Frames acknowledged meanwhile, and the slowest receipt",
      ours: `${percent(result.acknowledged)}, ${millis(result.longestMs)}`,
      target: "all",
      met: result.acknowledged === 1,
    },
    { work: "Peak memory meanwhile", ours: `${Math.round(result.peakMb)} MB` },
  ];
}
