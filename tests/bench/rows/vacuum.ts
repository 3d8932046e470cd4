import { until } from "../../support/until.ts";
import { fleet } from "../fixtures.ts";
import { arrivalOf, arrivals, medians, rateDuring, verifyStored, whileFlowing } from "../measure.ts";
import { scaled, WARM_UP_MS } from "../options.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";

const PASSING = scaled(200_000);

async function measureHeldVacuum() {
  await using stage = await openStage(await fleet());
  const load = await stage.load(await stage.serve());
  await load.call("stock", 2 * PASSING);
  const rate = (label, wait = undefined) => rateDuring(label, stage, arrivals, wait);

  const result = await whileFlowing(load, async () => {
    await Bun.sleep(WARM_UP_MS);
    const baseline = await rate("before");
    const held = await stage.sql.begin("isolation level repeatable read", async (holder) => {
      await holder`select pg_current_xact_id()`;
      const from = await arrivals();
      await rate("held, first four fifths", () => arrivalOf(from + 0.8 * PASSING));
      return rate("held, last fifth", () => arrivalOf(from + PASSING));
    });
    // Nobody vacuums by hand: recovery is left to the tables' own settings.
    const [{ released }] = await stage.sql`select now()::text as released`;
    const cleaned = `pg_stat_user_tables where relname = 'lanes' and last_autovacuum > '${released}'`;
    await until(() => Bun.sleep(250).then(() => stage.count(cleaned)));
    const after = await rate("afterwards");
    return { baseline, held, after, heldRatio: held / baseline, afterRatio: after / baseline };
  });
  await verifyStored(stage, load);
  return result;
}

export async function vacuum() {
  const { baseline, held, after, heldRatio, afterRatio } = await medians(measureHeldVacuum);
  const line = (work, ours, ratio, bound) => compared(work, { ours, baseline, ratio }, perSecond, atLeast(bound));
  return [
    line("End to end after 200,000 deliveries with vacuum held back, against before", held, heldRatio, 0.5),
    line("Once it is released", after, afterRatio, 0.8),
  ];
}
