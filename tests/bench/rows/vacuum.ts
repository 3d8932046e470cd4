import { until } from "../../support/until.ts";
import { fleet } from "../fixtures.ts";
import { arrivals, medians, rateDuring, verifyStored, warmUp, whileFlowing } from "../measure.ts";
import { scaled } from "../options.ts";
import { atLeast, compared, figure, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";

const PASSING = scaled(200_000);
const LONGEST_HOLD_MS = 150_000;

async function measureHeldVacuum() {
  await using stage = await openStage(await fleet());
  const load = await stage.load(await stage.serve());
  await load.call("stock", 3 * PASSING);
  const rate = (label, wait = undefined) => rateDuring(label, stage, arrivals, wait);

  const result = await whileFlowing(load, async () => {
    await warmUp(arrivals);
    const baseline = await rate("before");
    const { passed, held } = await stage.sql.begin("isolation level repeatable read", async (holder) => {
      await holder`select pg_current_xact_id()`;
      const [from, endMs] = [await arrivals(), Date.now() + LONGEST_HOLD_MS];
      const hasPassed = async () => (await arrivals()) - from >= PASSING || Date.now() > endMs;
      await rate("held", () => until(hasPassed, 2 * LONGEST_HOLD_MS));
      return { passed: Math.min(PASSING, (await arrivals()) - from), held: await rate("still held") };
    });
    // Nobody vacuums by hand: recovery is left to the tables' own settings.
    const [{ released }] = await stage.sql`select now()::text as released`;
    const cleaned = `pg_stat_user_tables where relname in ('lanes', 'workspace_state')
      and last_autovacuum > '${released}'`;
    await until(async () => (await Bun.sleep(250).then(() => stage.count(cleaned))) === 2);
    const after = await rate("afterwards");
    return { baseline, passed, held, after, heldRatio: held / baseline, afterRatio: after / baseline };
  });
  await verifyStored(stage, load);
  return result;
}

export async function vacuum() {
  const { baseline, passed, held, after, heldRatio, afterRatio } = await medians(measureHeldVacuum);
  const line = (work, ours, ratio, bound) => compared(work, { ours, baseline, ratio }, perSecond, atLeast(bound));
  return [
    line(`End to end after ${figure(passed)} deliveries with vacuum held back, against before`, held, heldRatio, 0.5),
    line("Once it is released", after, afterRatio, 0.8),
  ];
}
