import { equal } from "node:assert/strict";
import { createWorkspace } from "../../support/client.ts";
import { until } from "../../support/until.ts";
import { addDestination, once, range, WIDE_OPEN } from "../fixtures.ts";
import { compare, PATIENCE_MS, rateDuring, timeDrain } from "../measure.ts";
import { scaled } from "../options.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage, receiverOrigin } from "../stage.ts";

const RESOURCES = 1000;
const EVENTS = scaled(40_000);
const STUCK = scaled(100_000);
const SETTINGS = {
  limits: { concurrency: 64, rate_per_second: WIDE_OPEN.rate_per_second },
  retry: { backoff_seconds: 86_000 },
};

async function publish(admin, events) {
  while (events.length > 0) await admin.post("/v1/events", { events: events.splice(0, 1000) });
}

const eventOf = (id, payload) => ({ type: "order.paid", resource: { type: "order", id }, payload });

/** Leaves one resource's first event waiting a day for its retry, with all the others parked behind it. */
async function addStuckResource(stage, admin, path) {
  await admin.patch(path, { url: `${receiverOrigin}/failing` });
  await publish(admin, Array(STUCK + 1).fill(eventOf("stuck", {})));
  const worker = await stage.serve({ roles: "worker", profiled: false });
  const parked = () => stage.count("queue where due_ms = 'infinity'");
  const hasPassedAll = async () => (await stage.count("lanes where cursor = log_until and leases = '[]'")) === 1;
  await rateDuring("parking", stage, parked, () => until(hasPassedAll, PATIENCE_MS));
  await worker.stop();
  equal(await parked(), STUCK);
  await admin.patch(path, { url: `${receiverOrigin}/healthy` });
}

/** One destination's backlog. Resources follow each other at random, so some meet their own request in flight. */
const backlogOf = once(async (ordering, withStuck) => {
  await using stage = await openStage();
  const admin = await createWorkspace((await stage.serve({ roles: "web", profiled: false })).url, {
    limits: WIDE_OPEN,
  });
  const { id } = await addDestination(admin, "healthy", { ...SETTINGS, ordering });
  const path = `/v1/destinations/${id}`;
  if (withStuck) await addStuckResource(stage, admin, path);
  const resourceOf = (number) => `${Bun.hash.xxHash32(`${number}`) % RESOURCES}`;
  await publish(
    admin,
    range(EVENTS).map((number) => eventOf(resourceOf(number), { number })),
  );
  return await stage.keep();
});

async function drainRate(label, ordering, withStuck = false) {
  await using stage = await openStage(await backlogOf(ordering, withStuck));
  await stage.serve({ roles: "worker" });
  const rate = await timeDrain(label, stage, EVENTS);
  await until(async () => (await stage.backlog()) === (withStuck ? STUCK + 1 : 0));
  return rate;
}

export async function ordered() {
  const result = await compare(
    () => drainRate("ordered", "resource"),
    () => drainRate("unordered", "none"),
  );
  return [compared("An ordered drain over 1,000 resources, against an unordered one", result, perSecond, atLeast(0.6))];
}

export async function stuckResource() {
  const result = await compare(
    () => drainRate("beside the stuck one", "resource", true),
    () => drainRate("alone", "resource"),
  );
  const work = "An ordered drain with 100,000 deliveries waiting behind one stuck resource, against none";
  return [compared(work, result, perSecond, atLeast(0.8))];
}
