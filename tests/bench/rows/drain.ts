import { createAuthority } from "../../support/certificates.ts";
import { until } from "../../support/until.ts";
import { adminOf, BACKLOG, backlog, once } from "../fixtures.ts";
import { arrivalOf, arrivals, compare, rateDuring, verifyReceived } from "../measure.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage, receiver, receiverOrigin } from "../stage.ts";

/** The first tenth of the backlog is the warm-up. */
async function timeDrain(label, stage) {
  await arrivalOf(BACKLOG / 10);
  const rate = await rateDuring(label, stage, arrivals, () => arrivalOf(BACKLOG));
  await verifyReceived(BACKLOG);
  return rate;
}

export async function drainRate(label, eventsARequest, delayMs = 0) {
  await using stage = await openStage(await backlog(eventsARequest));
  await stage.serve({ roles: "worker", delayMs });
  const rate = await timeDrain(label, stage);
  await until(async () => (await stage.count("attempts where outcome = 'delivered'")) === BACKLOG);
  return rate;
}

/** Waybill's own queued envelopes, as the payloads of Graphile Worker's jobs. */
const QUEUED_AS_JOBS = `
  select json_build_object('url', '${receiverOrigin}/healthy', 'delivery_id', delivery_id, 'event_id', event_id,
    'envelope', envelope) as payload
  from queue q join payloads p on p.workspace_id = q.workspace_id and p.event_id = (left(delivery_id::text, 34) || '00')::uuid`;

const graphileBacklog = once(async () => {
  await using stage = await openStage(await backlog(1));
  await (await stage.child("graphile")).call("migrate", stage.url);
  await stage.sql.unsafe(`select count(*) from graphile_worker.add_jobs(array(
    select ('deliver', payload, null, null, null, null, null, null)::graphile_worker.job_spec from (${QUEUED_AS_JOBS}) jobs))`);
  await stage.sql`drop schema public cascade`;
  return await stage.keep();
});

async function graphileRate() {
  await using stage = await openStage(await graphileBacklog());
  await (await stage.child("graphile", "graphile")).call("start", stage.url, true);
  const rate = await timeDrain("graphile", stage);
  await until(async () => (await stage.count("graphile_worker.jobs")) === 0);
  return rate;
}

export async function drain() {
  const result = await compare(() => drainRate("waybill", 1), graphileRate);
  return [compared("Drain, one event a request, against tuned Graphile Worker", result, perSecond, atLeast(0.6))];
}

export async function batch() {
  const result = await compare(() => drainRate("waybill", 100), graphileRate);
  return [compared("Drain, 100 events a request, against the same", result, perSecond, atLeast(1.2))];
}

/** The usual backlog, with every destination moved to HTTPS by name. */
const secureBacklog = once(async () => {
  const authority = createAuthority();
  const port = await receiver.call("listenSecurely", authority.issue("receiver.localhost"));
  const changes = { url: `https://receiver.localhost:${port}/healthy`, tls: { ca_pem: authority.pem } };
  const fixture = await backlog(1);
  await using stage = await openStage(fixture);
  const server = await stage.serve({ roles: "web", profiled: false });
  for (const workspace of fixture.workspaces) {
    await adminOf(server, workspace).patch(`/v1/destinations/${workspace.destinationId}`, changes);
  }
  return await stage.keep();
});

async function secureRate() {
  await using stage = await openStage(await secureBacklog());
  await stage.serve({ roles: "worker" });
  return await timeDrain("https", stage);
}

export async function https() {
  const result = await compare(secureRate, () => drainRate("http", 1));
  return [compared("Drain over HTTPS by host name, against plain HTTP", result, perSecond, atLeast(0.6))];
}
