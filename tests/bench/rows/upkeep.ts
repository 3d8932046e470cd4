import { equal } from "node:assert/strict";
import { DAY_MS } from "../../../src/platform/time.ts";
import { createWorkspace } from "../../support/client.ts";
import { advanceClock } from "../../support/clock.ts";
import { until } from "../../support/until.ts";
import { addDestination, fleet, range } from "../fixtures.ts";
import { history, PERIODS } from "../history.ts";
import { capacityOf, compare, medians, PATIENCE_MS, verifyStored } from "../measure.ts";
import { LARGE_HISTORY, options, scaled, WINDOW_MS } from "../options.ts";
import { atLeast, compared, measured, perSecond, under } from "../report.ts";
import { cluster, openStage } from "../stage.ts";
import { clockMs } from "../system.ts";
import { flowRate } from "./end-to-end.ts";

/** This step of the clock takes five of the history's periods past their term, and none of its backlog. */
const EXPIRING_DAYS = 6;
const EXPIRING_PERIODS = 5;

const slowly = (probe) => until(() => Bun.sleep(100).then(probe), PATIENCE_MS);

/** Each starts some work. It may give a function that waits for the end of the timed window. */
const BESIDE = {
  nothing() {},
  async expiry({ sql, count }, { oldestPeriod, startMs }) {
    const left = () => count(`pg_class where relname = 'events_${oldestPeriod + EXPIRING_PERIODS - 1}'`);
    equal(await left(), 1, "The history expired too early.");
    await advanceClock(sql, EXPIRING_DAYS * DAY_MS);
    await slowly(() => count(`cleaning where history_before_ms > ${startMs}`));
    return () => Promise.all([Bun.sleep(WINDOW_MS), slowly(async () => (await left()) === 0)]);
  },
  pg_dump({ adopt, url }) {
    const dump = Bun.spawn(["pg_dump", "--format=custom", url], { stdout: "ignore", stderr: "inherit" });
    adopt("harness", dump);
    return async () => equal((await Promise.race([dump.exited, Bun.sleep(WINDOW_MS)])) ?? 0, 0, "pg_dump failed.");
  },
};

async function ingestBeside(work) {
  const fixture = await history(LARGE_HISTORY);
  await using stage = await openStage(fixture);
  const load = await stage.load(await stage.serve({ roles: "gateway" }));
  const begin = () => BESIDE[work](stage, fixture.history);
  const rate = await capacityOf(`beside ${work}`, stage, load, { begin });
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
