import { expect, test } from "bun:test";
import { startJob } from "../../src/platform/jobs.ts";
import { createLog } from "../../src/platform/log.ts";
import { until } from "../support/until.ts";

function heldJob(options = {}) {
  const runs = [];
  const run = () => new Promise((resolve) => runs.push(() => resolve(false)));
  return { runs, ...startJob({ name: "held", everyMs: 3_600_000, run }, createLog("error"), options) };
}

test("wake-ups during a run cause one more run, after it", async () => {
  const job = heldJob();
  job.wake();
  job.wake();
  expect(job.runs).toHaveLength(1);
  job.runs[0]();
  await until(() => job.runs.length === 2);
  job.runs[1]();
  await job.stop();
  expect(job.runs).toHaveLength(2);
});

test("a job is skipped until its condition holds", async () => {
  let allowed = false;
  const job = heldJob({ onlyIf: () => allowed });
  expect(job.runs).toHaveLength(0);
  allowed = true;
  job.wake();
  await until(() => job.runs.length === 1);
  job.runs[0]();
  await job.stop();
});
