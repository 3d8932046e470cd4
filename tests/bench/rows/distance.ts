import postgres from "postgres";
import { fleet, range } from "../fixtures.ts";
import { capacityOf, compare, FRAME_WINDOW, median, medians, receiptsOf, verifyStored } from "../measure.ts";
import { atLeast, compared, millis, perSecond } from "../report.ts";
import { openStage } from "../stage.ts";
import { clockMs } from "../system.ts";
import { drainRate } from "./drain.ts";
import { ingestRate } from "./ingest.ts";

const NEAR_MS = 2;
const FAR_MS = 50;

/** Timers are not exact, so the report says what the relay really adds. */
async function addedRoundTripMs() {
  await using stage = await openStage();
  async function roundTripMs(url) {
    const sql = postgres(url, { max: 1 });
    const times = [];
    for (const _ of range(100)) {
      const startMs = clockMs();
      await sql`select 1`;
      times.push(clockMs() - startMs);
    }
    await sql.end();
    return median(times);
  }
  return (await roundTripMs(await stage.relayed(NEAR_MS))) - (await roundTripMs(stage.url));
}

export async function delay() {
  const ingest = await compare(
    () => ingestRate("ingest, delayed", { delayMs: NEAR_MS }),
    () => ingestRate("ingest"),
  );
  const drain = await compare(
    () => drainRate("drain, delayed", 1, NEAR_MS),
    () => drainRate("drain", 1),
  );
  return [
    compared("Ingest with 2 ms more to the database, against none", ingest, perSecond, atLeast(0.6)),
    compared("Drain with 2 ms more to the database, against none", drain, perSecond, atLeast(0.6)),
    { work: "What the relay added to a round trip", ours: millis(await addedRoundTripMs()) },
  ];
}

/** Each gateway has half of the devices of every workspace, so they contend for every lock. */
async function twoGateways() {
  const fixture = await fleet();
  await using stage = await openStage(fixture);
  const devices = fixture.devices / 2;
  const near = await stage.load(await stage.serve({ roles: "gateway" }), { devices });
  const farServer = await stage.serve({ roles: "gateway", delayMs: FAR_MS });
  const far = await stage.load(farServer, { devices, firstWireId: devices + 1 });

  const nearAlone = await capacityOf("near alone", stage, near);
  const farAlone = await capacityOf("far alone", stage, far);
  const [before, startMs] = [await receiptsOf(far)(), clockMs()];
  await far.call("saturate", FRAME_WINDOW);
  const nearBeside = await capacityOf("near, beside far", stage, near);
  const farBeside = (((await receiptsOf(far)()) - before) * 1000) / (clockMs() - startMs);
  await verifyStored(stage, near, far);
  return { nearAlone, farAlone, nearBeside, farBeside, reach: farAlone / nearAlone, cost: nearBeside / nearAlone };
}

export async function far() {
  const { nearAlone: baseline, farAlone, nearBeside, farBeside, reach, cost } = await medians(twoGateways);
  return [
    compared("A gateway 50 ms away, against a near one", { ours: farAlone, baseline, ratio: reach }, perSecond),
    compared("The near one beside it, against alone", { ours: nearBeside, baseline, ratio: cost }, perSecond),
    { work: "The far one meanwhile", ours: perSecond(farBeside) },
  ];
}
