import { createAuthority } from "../../support/certificates.ts";
import { until } from "../../support/until.ts";
import { adminOf, BACKLOG, backlog, once } from "../fixtures.ts";
import { graphileRate } from "../graphile.ts";
import { compare, medians, timeDrain } from "../measure.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage, receiver } from "../stage.ts";

/** In batches the usual backlog would be gone in under a second. */
const backlogSize = (eventsARequest) => (eventsARequest > 1 ? 4 * BACKLOG : BACKLOG);

export async function drainRate(label, eventsARequest, delayMs = 0) {
  const count = backlogSize(eventsARequest);
  await using stage = await openStage(await backlog(eventsARequest, count));
  await stage.serve({ roles: "worker", delayMs });
  const rate = await timeDrain(label, stage, count);
  await until(async () => (await stage.delivered()) === count);
  return rate;
}

export async function drain() {
  const { ours, fetch, client, toFetch, toClient } = await medians(async () => {
    const [fetch, ours, client] = [await graphileRate(), await drainRate("waybill", 1), await graphileRate("waybill")];
    return { ours, fetch, client, toFetch: ours / fetch, toClient: ours / client };
  });
  const work = "Drain, one event a request, against tuned Graphile Worker with";
  return [
    compared(`${work} \`fetch\``, { ours, baseline: fetch, ratio: toFetch }, perSecond, atLeast(1.2)),
    compared(`${work} Waybill's HTTP client`, { ours, baseline: client, ratio: toClient }, perSecond),
  ];
}

export async function batch() {
  const result = await compare(() => drainRate("waybill", 100), graphileRate);
  return [compared("Drain, 100 events a request, against tuned Graphile Worker", result, perSecond, atLeast(7))];
}

/** The usual backlog, with every destination moved to HTTPS by name. */
const secureBacklog = once(async () => {
  const authority = createAuthority();
  const port = await receiver.call("listenSecurely", authority.issue("receiver.localhost"));
  const changes = { url: `https://receiver.localhost:${port}/healthy`, tls: { ca_pem: authority.pem } };
  const fixture = await backlog(1, BACKLOG);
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
  return await timeDrain("https", stage, BACKLOG);
}

export async function https() {
  const result = await compare(secureRate, () => drainRate("http", 1));
  return [compared("Drain over HTTPS by host name, against plain HTTP", result, perSecond, atLeast(0.6))];
}
