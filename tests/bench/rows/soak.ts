import { adminOf, fleet, range } from "../fixtures.ts";
import { arrivals, rateDuring, whileFlowing } from "../measure.ts";
import { scaled } from "../options.ts";
import { atMost, compared, megabytes, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";
import { memoryMb } from "../system.ts";

const MINUTE_SECONDS = scaled(60);
const RETENTION_SECONDS = 2 * MINUTE_SECONDS;
const WITHIN_A_FIFTH = { text: "0.8 to 1.2", holds: (ratio) => Math.abs(ratio - 1) <= 0.2 };

async function measureMinute(number, stage, server) {
  const memorySamples = [];
  const rate = await rateDuring(`minute ${number}`, stage, arrivals, async () => {
    for (const _ of range(MINUTE_SECONDS)) {
      await Bun.sleep(1000);
      memorySamples.push(memoryMb(server.pid, "VmRSS"));
    }
  });
  const tables = await stage.sql`
    select coalesce(pg_partition_root(relid), relid)::regclass::text as relname,
      coalesce(sum(pg_total_relation_size(relid)), 0) / 1e6::float8 as mb
    from pg_stat_user_tables group by 1 order by 2 desc`;
  const memory = memorySamples.reduce((sum, mb) => sum + mb) / memorySamples.length;
  const largest = tables.slice(0, 7).map(({ relname, mb }) => `${relname} ${megabytes(mb)}`);
  console.log(`    memory ${megabytes(memory)}; ${largest.join(", ")}`);
  return { rate, memory, tables: tables.reduce((sum, { mb }) => sum + mb, 0) };
}

/** It runs once, whatever the number of runs. */
export async function soak() {
  const fixture = await fleet();
  await using stage = await openStage(fixture);
  const seconds = String(RETENTION_SECONDS);
  const env = { WAYBILL_PAYLOAD_RETENTION_SECONDS: seconds, WAYBILL_HISTORY_RETENTION_SECONDS: seconds };
  const server = await stage.serve({ env });
  for (const workspace of fixture.workspaces) {
    await adminOf(server, workspace).patch("/v1/workspace", { reading_retention_seconds: RETENTION_SECONDS });
  }
  const minutes = [];
  await whileFlowing(await stage.load(server), async () => {
    for (const index of range(10)) minutes.push(await measureMinute(index + 1, stage, server));
  });

  const [third, ...later] = minutes.slice(2);
  function line(work, name, distance, show, target) {
    const ours = later.map((minute) => minute[name]).sort((a, b) => distance(b) - distance(a))[0];
    return compared(work, { ours, baseline: third[name], ratio: ours / third[name] }, show, target);
  }
  const fromThird = (rate) => Math.abs(rate - third.rate);
  return [
    line("Soak: the rate furthest from the third minute's", "rate", fromThird, perSecond, WITHIN_A_FIFTH),
    line("Soak: tables at their largest, against the third minute", "tables", Number, megabytes, atMost(1.2)),
    line("Soak: memory in its highest minute, against the third", "memory", Number, megabytes, atMost(1.2)),
  ];
}
