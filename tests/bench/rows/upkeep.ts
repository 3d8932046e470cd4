import { equal } from "node:assert/strict";
import { createWorkspace } from "../../support/client.ts";
import { advanceClock } from "../../support/clock.ts";
import { until } from "../../support/until.ts";
import { addDestination, fleet, range } from "../fixtures.ts";
import { DAY_MS, history, PERIODS } from "../history.ts";
import { capacityOf, compare, medians, PATIENCE_MS, verifyStored } from "../measure.ts";
import { LARGE_HISTORY, options, scaled, WINDOW_MS } from "../options.ts";
import { atLeast, compared, measured, perSecond, under } from "../report.ts";
import { cluster, openStage } from "../stage.ts";
import { clockMs } from "../system.ts";
import { flowRate } from "./end-to-end.ts";

/** With this step of the clock, at least five of the history's periods pass their term. */
const EXPIRING_DAYS = 7;
const EXPIRING_PERIODS = 5;

/** Each starts some work, and ends when the measurement may. */
const BESIDE = {
  nothing: () => Bun.sleep(WINDOW_MS),
  async expiry({ sql, count }, { oldestPeriod }) {
    const left = () => count(`pg_class where relname = 'events_${oldestPeriod + EXPIRING_PERIODS - 1}'`);
    equal(await left(), 1, "The history expired too early.");
    await advanceClock(sql, EXPIRING_DAYS * DAY_MS);
    await Promise.all([Bun.sleep(WINDOW_MS), until(async () => (await Bun.sleep(200).then(left)) === 0, PATIENCE_MS)]);
  },
  async pg_dump({ adopt, url }) {
    const dump = adopt(
      "harness",
      Bun.spawn(["pg_dump", "--format=custom", url], { stdout: "ignore", stderr: "inherit" }),
    );
    const code = await Promise.race([dump.exited, Bun.sleep(WINDOW_MS)]);
    equal(code ?? 0, 0, "pg_dump failed.");
  },
};

async function ingestBeside(work) {
  const fixture = await history(LARGE_HISTORY);
  await using stage = await openStage(fixture);
  const load = await stage.load(await stage.serve({ roles: "gateway" }));
  const wait = () => BESIDE[work](stage, fixture.history);
  const rate = await capacityOf(`beside ${work}`, stage, load, { wait });
  await verifyStored(stage, load);
  return rate;
}

export async function upkeep() {
  const { baseline, expiry, dump, expiryRatio, dumpRatio } = await medians(async () => {
    const [expiry, baseline, dump] = await Array.fromAsync(["expiry", "nothing", "pg_dump"], (work) =>
      ingestBeside(work),
    );
    return { baseline, expiry, dump, expiryRatio: expiry / baseline, dumpRatio: dump / baseline };
  });
  const line = (work, ours, ratio, bound) => compared(work, { ours, baseline, ratio }, perSecond, atLeast(bound));
  return [
    line("Ingest while history expires, against without", expiry, expiryRatio, 0.9),
    line("Ingest while `pg_dump` runs, against without", dump, dumpRatio, 0.7),
  ];
}

export async function periods() {
  const result = await compare(
    async () => flowRate(`${PERIODS} periods`, await history(LARGE_HISTORY / 10)),
    async () => flowRate("one period", await fleet()),
  );
  return [compared(`End to end with ${PERIODS} periods of partitions, against one`, result, perSecond)];
}

const IDLE_MS = options.quick ? 5000 : 30_000;

/** It runs once, whatever the number of runs. The process's start counts, so every job's first pass does. */
export async function idle() {
  await using stage = await openStage();
  const maker = await stage.serve({ roles: "web", profiled: false });
  const left = range(scaled(5000));
  await Promise.all(
    range(8).map(async () => {
      while (left.pop() !== undefined) await addDestination(await createWorkspace(maker.url), "healthy");
    }),
  );
  await maker.stop();
  const database = new URL(stage.url).pathname.slice(1);
  /** A session has reported all its transactions only once it has ended. */
  async function transactions() {
    const sessions = () => cluster`select from pg_stat_activity where datname = ${database}`;
    await until(async () => (await sessions()).length === 0);
    return (
      await cluster`select (xact_commit + xact_rollback)::int as count from pg_stat_database where datname = ${database}`
    )[0].count;
  }
  const before = await transactions();
  const server = await stage.serve();
  const startMs = clockMs();
  await Bun.sleep(IDLE_MS);
  const elapsedMs = clockMs() - startMs;
  await server.stop();
  const rate = (((await transactions()) - before) * 1000) / elapsedMs;
  return [measured("Commits with 5,000 idle workspaces", rate, perSecond, under(20))];
}
