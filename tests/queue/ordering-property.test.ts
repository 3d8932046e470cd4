import { expect, test } from "bun:test";
import { createRandom } from "../chaos/random.ts";
import { MINUTE, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const SEED = Number(process.env.ORDERING_SEED ?? 1);
const RESOURCES = 5;
const ROUNDS = 6;

/**
 * A receiver's script that fails at random and checks order as requests arrive. An event is overtaken when a later one
 * of its resource is sent without it, and from then on only a manual retry may send it.
 */
function createJudge(random) {
  const judge = {
    published: [],
    overtaken: new Set(),
    hanging: new Set(),
    violations: [],
    ordered: true,
    calm: false,
    outage: 0,
  };
  const arrivals = new Map();

  function check(events) {
    const carried = new Set(events.map(({ n }) => n));
    for (const [index, { n, resource }] of events.entries()) {
      const isSame = (other) => other.resource === resource;
      if (judge.overtaken.has(n)) judge.violations.push(`${n} came after a later event`);
      if (events.slice(index).some((other) => isSame(other) && other.n < n))
        judge.violations.push(`${n} is early in its batch`);
      if ([...judge.hanging].some((held) => held.events.some(isSame)))
        judge.violations.push(`${n} came beside another request`);
      for (const earlier of judge.published.slice(0, n)) {
        if (isSame(earlier) && !carried.has(earlier.n)) judge.overtaken.add(earlier.n);
      }
    }
  }

  judge.respond = (request) => {
    const events = request.events.map(({ payload }) => payload);
    if (judge.ordered) check(events);
    for (const { n } of events) arrivals.set(n, (arrivals.get(n) ?? 0) + 1);
    if (judge.calm) return 200;
    if (judge.outage-- > 0) return 503;
    // A bad event is taken in the end, since a queue of nothing else would be probed for ever.
    const bad = events.find(({ n, status }) => status && arrivals.get(n) < 12);
    if (bad) return bad.status;
    if (!random.chance(0.06)) return random.chance(0.1) ? 500 : 200;
    const held = { events, ...Promise.withResolvers() };
    judge.hanging.add(held);
    return held.promise;
  };
  judge.release = () => {
    for (const held of judge.hanging) held.resolve(random.pick([200, 500]));
    judge.hanging.clear();
  };
  return judge;
}

test(`each resource's events arrive in order, whatever happens (seed ${SEED})`, async () => {
  const random = createRandom(SEED, "steps");
  const judge = createJudge(createRandom(SEED, "answers"));
  await using scene = await startScene({
    ordering: "resource",
    respond: judge.respond,
    limits: { concurrency: 4, rate_per_second: 100_000 },
    retry: { max_attempts: 3, backoff_seconds: 0.01, jitter_seconds: 0.01 },
    breaker: { failures: 3, first_probe_seconds: 0.01, pause_seconds: 0.02 },
  });
  const { ws, wb, path, receiver } = scene;
  await scene.addWorker();
  const numberOf = new Map();
  const cancelled = new Set();

  async function publish(count) {
    const events = Array.from({ length: count }, () => {
      const status = random.chance(0.08) ? random.pick([400, 500]) : undefined;
      const payload = { n: judge.published.length, resource: `${random.between(1, RESOURCES)}`, status };
      judge.published.push(payload);
      return { type: "order.paid", payload, resource: { type: "order", id: payload.resource } };
    });
    for (const [index, id] of (await ws.post("/v1/events", { events })).ids.entries())
      numberOf.set(id, events[index].payload.n);
  }

  /** With no request on its way to the receiver, the judge knows on which side of the change each one was claimed. */
  async function whileStill(change) {
    await ws.post(`${path}/pause`, {});
    await until(async () => (await scene.health()).in_flight === judge.hanging.size);
    await change();
    await ws.post(`${path}/resume`, {});
  }

  async function recover(action, statuses) {
    const found = (await scene.summaries()).filter(({ status }) => statuses.includes(status));
    const chosen = random.shuffled(found).slice(0, 4);
    if (chosen.length === 0) return [];
    const body = {
      request_id: crypto.randomUUID(),
      confirm_duplicates: true,
      action,
      delivery_ids: chosen.map(({ id }) => id),
    };
    const { status } = await ws.call("POST", "/v1/recoveries", body);
    return status < 300 ? chosen.map(({ event_id }) => numberOf.get(event_id)) : [];
  }

  const switchTo = (ordering) =>
    whileStill(async () => {
      await ws.patch(path, { ordering });
      judge.ordered = ordering === "resource";
    });

  const steps = [
    () => ws.patch(path, { batch: { max_events: random.pick([1, 4, 16]) } }),
    () => {
      judge.outage = 8;
    },
    () =>
      whileStill(async () => {
        for (const n of await recover("cancel", ["pending"])) cancelled.add(n);
      }),
    () =>
      whileStill(async () => {
        for (const n of await recover("retry", ["failed", "cancelled"])) judge.overtaken.delete(n);
      }),
    async function expireLeases() {
      while (judge.hanging.size === 0) await traffic();
      await whileStill(async () => {
        await wb.advanceClock(MINUTE + 1000);
        await until(async () => (await scene.health()).in_flight === 0);
        judge.release();
      });
    },
    async () => {
      await switchTo("none");
      if (random.chance(0.7)) await traffic();
      await switchTo("resource");
    },
    judge.release,
  ];

  /** Publishes, and waits until some requests have followed or no more can. */
  async function traffic() {
    const enough = receiver.requests.length + 10;
    await publish(random.between(1, 16));
    await until(async () => receiver.requests.length >= enough || judge.hanging.size > 0 || (await scene.isEmpty()));
  }

  for (let round = 0; round < ROUNDS; round += 1) {
    for (const step of random.shuffled(steps)) {
      await traffic();
      await step();
    }
  }
  judge.calm = true;
  judge.release();
  await until(scene.isEmpty);

  expect(judge.violations).toEqual([]);
  const accepted = new Set(receiver.accepted.map(({ payload }) => payload.n));
  const tried = new Set(receiver.requests.flatMap(({ events }) => events.map(({ payload }) => payload.n)));
  const evidence = { delivered: accepted, failed: tried, cancelled };
  const all = await scene.summaries();
  expect(all).toHaveLength(judge.published.length);
  expect(all.filter(({ status, event_id }) => !evidence[status]?.has(numberOf.get(event_id)))).toEqual([]);
  const [met] = await wb.sql`select bool_or(probe) as probes, bool_or(outcome = 'unknown') as expired_leases,
    bool_or(batch_size > 1 and http_status = 500) as splits, bool_or(cycle > 1) as retries from attempts`;
  expect(met).toEqual({ probes: true, expired_leases: true, splits: true, retries: true });
});
