import { deliveryIdOf, newId } from "../../src/events/ids.ts";
import { CURRENT_SERIALISER, readingEnvelope } from "../../src/events/reading.ts";
import { until } from "../support/until.ts";
import { BACKLOG, once, range } from "./fixtures.ts";
import { timeDrain } from "./measure.ts";
import { openStage, receiverOrigin } from "./stage.ts";

const JOBS_A_STATEMENT = 5000;

/** The payload of a job that sends the envelope that Waybill would send for the reading with this number. */
export function jobOf(number) {
  const id = newId(Date.now());
  const envelope = readingEnvelope({
    id,
    workspace_id: id,
    reading_ms: Date.now(),
    device: { id, name: `sensor-${number % 10_000}`, external_id: null },
    origin: { serialiser: CURRENT_SERIALISER, time_source: "transaction", version: 16_384n },
    values: { temperature: (number % 400) / 10, number },
  });
  return { url: `${receiverOrigin}/healthy`, delivery_id: deliveryIdOf(id, 0), event_id: id, envelope };
}

const graphileBacklog = once(async () => {
  await using stage = await openStage();
  await (await stage.child("graphile")).call("migrate", stage.url);
  for (const jobs = range(BACKLOG).map(jobOf); jobs.length > 0; ) {
    await stage.sql`select count(*) from graphile_worker.add_jobs(array(
      select ('deliver', value, null, null, null, null, null, null)::graphile_worker.job_spec
      from json_array_elements(${JSON.stringify(jobs.splice(0, JOBS_A_STATEMENT))}::text::json)))`;
  }
  return await stage.keep();
});

/** Jobs a second that tuned Graphile Worker drains. `client` is "fetch", or "waybill" for Waybill's own. */
export async function graphileRate(client = "fetch") {
  await using stage = await openStage(await graphileBacklog());
  await (await stage.child("graphile", "graphile")).call("start", stage.url, { tuned: true, client });
  const rate = await timeDrain(`graphile, ${client}`, stage, BACKLOG);
  await until(async () => (await stage.count("graphile_worker.jobs")) === 0);
  return rate;
}
