import { equal, ok } from "node:assert/strict";
import { createWorkspace } from "../../support/client.ts";
import { until } from "../../support/until.ts";
import { addDestination, range, WIDE_OPEN } from "../fixtures.ts";
import { compare, medians, PATIENCE_MS, rateDuring } from "../measure.ts";
import { WARM_UP_MS } from "../options.ts";
import { atLeast, compared, measured, megabytes, perSecond, under } from "../report.ts";
import { openStage } from "../stage.ts";
import { memoryMb } from "../system.ts";

export async function timePublisher(label, stage, method, settings) {
  const publisher = await stage.child("publisher");
  await publisher.call(method, settings);
  // A process reads each workspace's destinations at its first event, which belongs to the warm-up.
  await until(async () => (await publisher.call("accepted")) >= (settings.workspaces?.length ?? 0), PATIENCE_MS);
  await Bun.sleep(WARM_UP_MS);
  const rate = await rateDuring(label, stage, () => publisher.call("accepted"));
  return { rate, accepted: await publisher.call("stop") };
}

/** Events a second into one workspace, with the worker off. */
async function publishRate({ destinations, schema, ...settings }) {
  await using stage = await openStage();
  const { url } = await stage.serve({ roles: "web" });
  const admin = await createWorkspace(url, { limits: WIDE_OPEN });
  const limits = { concurrency: 4, rate_per_second: WIDE_OPEN.rate_per_second };
  for (const _ of range(destinations)) await addDestination(admin, "healthy", { limits, event_types: ["order.paid"] });
  if (schema) await admin.put("/v1/event-types/order.paid", { description: "Paid.", schema, enforce: true });
  const label = `${settings.eventsARequest} a request, to ${destinations}${schema ? ", enforced" : ""}`;
  const { rate, accepted } = await timePublisher(label, stage, "toWaybill", { url, key: admin.key, ...settings });
  equal(await stage.backlog(), accepted * destinations);
  return rate;
}

async function addJobRate(maxPoolSize) {
  await using stage = await openStage();
  const settings = { connectionString: stage.url, atOnce: 64, maxPoolSize };
  const { rate, accepted } = await timePublisher(`addJob, pool of ${maxPoolSize}`, stage, "toGraphile", settings);
  equal(await stage.count("graphile_worker.jobs"), accepted);
  return rate;
}

export async function publish() {
  const batches = (destinations) => () => publishRate({ destinations, connections: 8, eventsARequest: 100 });
  const fanOut = await compare(batches(20), batches(1));
  const singles = await compare(
    () => publishRate({ destinations: 1, connections: 64, eventsARequest: 1 }),
    async () => Math.max(await addJobRate(16), await addJobRate(64)),
  );
  return [
    compared("Publishing batches of 100 to 20 destinations, against one", fanOut, perSecond, atLeast(0.6)),
    compared("Publishing single events on 64 connections, against `addJob`", singles, perSecond, atLeast(1.5)),
  ];
}

const FLAT_OBJECT = { type: "object", additionalProperties: { type: ["string", "number", "boolean"] } };

export async function enforced() {
  const rows = [];
  for (const [what, connections, eventsARequest] of [
    ["batches of 100", 8, 100],
    ["single events", 64, 1],
  ]) {
    const rateWith = (schema) => () => publishRate({ destinations: 1, connections, eventsARequest, schema });
    const rates = await compare(rateWith(FLAT_OBJECT), rateWith(undefined));
    rows.push(compared(`Publishing ${what} under an enforced schema, against none`, rates, perSecond));
  }
  return rows;
}

const LARGE_BODY = JSON.stringify({
  events: Array(1000).fill({ type: "order.paid", payload: { note: "x".repeat(4655) } }),
});

async function measureLargeBodies() {
  await using stage = await openStage();
  const server = await stage.serve();
  const admin = await createWorkspace(server.url);
  await addDestination(admin, "healthy");
  const answers = await Promise.all(range(50).map(() => admin.call("POST", "/v1/events", LARGE_BODY)));
  const accepted = answers.filter(({ status }) => status < 300).length;
  const turnedAway = answers.filter(({ status }) => status === 429).length;
  console.log(`  ${accepted} accepted, ${turnedAway} answered 429`);
  ok(
    accepted > 0 && accepted + turnedAway === answers.length,
    `The answers were ${answers.map(({ status }) => status)}.`,
  );
  equal(await stage.count("events where type = 'order.paid'"), 1000 * accepted);
  return { peakMb: memoryMb(server.pid, "VmHWM") };
}

export async function largeBodies() {
  const { peakMb } = await medians(measureLargeBodies);
  return [measured("Peak memory with 50 requests of 4.7 MB at once", peakMb, megabytes, under(400))];
}
