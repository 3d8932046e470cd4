import { equal } from "node:assert/strict";
import { until } from "../../support/until.ts";
import { addDestination, adminOf, fleet, NEVER, range, WIDE_OPEN } from "../fixtures.ts";
import { arrivalOf, PATIENCE_MS, receiptsOf, sendAll, verifyReceived, whileFlowing } from "../measure.ts";
import { scaled } from "../options.ts";
import { atMost, bytes, figure, measured } from "../report.ts";
import { openStage } from "../stage.ts";

const smallFleet = () => fleet(10, 500);

/** Every table with its indexes, after a plain vacuum. A partition counts toward its table. */
async function sizesOf({ sql }) {
  await sql`vacuum`;
  const tables = await sql`
    select coalesce(pg_partition_root(relid), relid)::regclass::text as name, sum(pg_total_relation_size(relid))::float8 as size
    from pg_stat_user_tables group by 1`;
  return new Map(tables.map(({ name, size }) => [name, size]));
}

/**
 * How much the database grows for each of `count` readings. A fifth as many go first, so that what a table costs only
 * once is left out. `sendUpTo` ends when that many readings in all are stored and settled.
 */
async function growthOf(label, stage, count, sendUpTo) {
  const first = await sendUpTo(Math.ceil(count / 5));
  const before = await sizesOf(stage);
  const readings = (await sendUpTo(first + count)) - first;
  const growth = [...(await sizesOf(stage))].map(([name, size]) => [name, (size - (before.get(name) ?? 0)) / readings]);
  const parts = growth.filter(([, each]) => Math.abs(each) >= 0.5).sort((a, b) => b[1] - a[1]);
  console.log(`  ${label}, ${readings} readings: ${parts.map(([name, each]) => `${name} ${figure(each)}`).join(", ")}`);
  return growth.reduce((sum, [, each]) => sum + each, 0);
}

async function settled(stage, readings, deliveriesEach = 1) {
  await verifyReceived(readings);
  await until(async () => (await Bun.sleep(100).then(stage.delivered)) === readings * deliveriesEach, PATIENCE_MS);
  return readings;
}

async function underLoad() {
  await using stage = await openStage(await fleet());
  const load = await stage.load(await stage.serve());
  return await growthOf("under load", stage, scaled(200_000), async (count) => {
    await whileFlowing(load, () => arrivalOf(count));
    return settled(stage, await receiptsOf(load)());
  });
}

async function oneACommit() {
  await using stage = await openStage(await smallFleet());
  const load = await stage.load(await stage.serve());
  const growth = await growthOf("one a commit", stage, scaled(10_000), async (count) => {
    await sendAll(load, count, 1);
    return settled(stage, count);
  });
  equal(
    await stage.count("(select distinct xmin::text from events where record is not null) as commits"),
    await stage.readings(),
  );
  return growth;
}

/** The growth for a reading when each workspace has this many destinations more. */
async function withFurther(state, further) {
  const fixture = await smallFleet();
  await using stage = await openStage(fixture);
  const server = await stage.serve({ profiled: false });
  const limits = { concurrency: 4, rate_per_second: WIDE_OPEN.rate_per_second };
  for (const admin of fixture.workspaces.map((workspace) => adminOf(server, workspace))) {
    for (const _ of range(further)) {
      const fields = { limits, event_types: ["telemetry.received"], rule: state === "skipped" ? NEVER : null };
      const { id } = await addDestination(admin, "healthy", fields);
      if (state === "waiting") await admin.post(`/v1/destinations/${id}/pause`, {});
    }
  }
  const load = await stage.load(server);
  const growth = await growthOf(`${further} more, ${state}`, stage, scaled(30_000), async (count) => {
    await sendAll(load, count);
    return settled(stage, count, state === "delivered" ? 1 + further : 1);
  });
  equal(await stage.backlog(), state === "waiting" ? further * (await stage.readings()) : 0);
  return growth;
}

/** Sizes hardly vary, so each is measured once, whatever the number of runs. */
export async function storedBytes() {
  const lines = [
    measured("Stored for a delivered reading, under load", await underLoad(), bytes, atMost(300)),
    measured("Stored for a delivered reading, at one reading a commit", await oneACommit(), bytes, atMost(400)),
  ];
  const alone = await withFurther("delivered", 0);
  for (const [state, further, bound] of [
    ["delivered", 3, 60],
    ["waiting", 10, 5],
    ["skipped", 10, 5],
  ]) {
    const each = ((await withFurther(state, further)) - alone) / further;
    lines.push(measured(`Stored for each further destination: ${state}`, each, bytes, atMost(bound)));
  }
  return lines;
}
