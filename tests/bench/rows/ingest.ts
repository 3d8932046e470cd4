import { equal } from "node:assert/strict";
import { join } from "node:path";
import { fleet } from "../fixtures.ts";
import { capacityOf, compare, rateDuring, verifyStored } from "../measure.ts";
import { WARM_UP_MS, WINDOW_MS } from "../options.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";

export async function ingestRate(label, delayMs = 0) {
  await using stage = await openStage(await fleet());
  const load = await stage.load(await stage.serve({ roles: "gateway", delayMs }));
  const rate = await capacityOf(label, stage, load);
  await verifyStored(stage, load);
  return rate;
}

async function pgbenchRate() {
  const fixture = await fleet();
  await using stage = await openStage(fixture);
  await stage.sql.file(join(import.meta.dir, "../store-reading.sql"));
  const seconds = Math.ceil((WARM_UP_MS + WINDOW_MS) / 1000 + 0.4);
  const flags = ["--no-vacuum", "--protocol=prepared", "--client=8", "--jobs=2", `--time=${seconds}`, "--file=-"];
  const pgbench = Bun.spawn(["pgbench", ...flags, stage.url], {
    stdin: new Blob([`\\set wire random(1, ${fixture.devices})\nselect store_reading(:wire, :wire);`]),
    env: { PATH: process.env.PATH, PGOPTIONS: "-c enable_seqscan=off" },
    stderr: "inherit",
  });
  stage.adopt("harness", pgbench);
  const stored = async () => (await stage.sql`select sum(backlog)::int from workspace_state`)[0].sum;
  await Bun.sleep(WARM_UP_MS);
  const rate = await rateDuring("pgbench", stage, stored);
  equal(await pgbench.exited, 0, "pgbench failed.");
  equal(await stage.count("readings"), await stored());
  return rate;
}

export async function ingest() {
  const result = await compare(() => ingestRate("waybill"), pgbenchRate);
  return [compared("Ingest, against pgbench", result, perSecond, atLeast(3))];
}
