import { expect, test } from "bun:test";
import { createRandom } from "../chaos/random.ts";
import { singleFilters } from "../support/filters.ts";
import { deliveriesOf, eventsOf } from "../support/history.ts";
import { keyOf, startRun } from "./model-steps.ts";

const SEEDS = process.env.MODEL_SEED ? [Number(process.env.MODEL_SEED)] : [1, 2];
const ROUNDS = 2;
const TRAFFIC = ["publish", "publish", "publish", "read", "read", "read"];

function filtersFor(model, random) {
  const summaries = model.deliveries.map(model.summaryOf);
  const some = (name) => [1, 2].map(() => random.pick(summaries.filter((each) => each[name]))[name]);
  const singles = singleFilters({
    status: ["pending", "delivering", "delivered", "failed", "skipped", "cancelled"],
    destination_id: model.destinations.map(({ id }) => id),
    protocol: ["http", "secure-v2"],
    error_category: ["http_permanent", "http_transient"],
    event_type: ["order.paid", "telemetry.received"],
    correlation_id: ["a", model.events.findLast(({ device_id }) => device_id).correlation_id],
    device_id: some("device_id"),
    event_id: some("event_id"),
    from: some("created_at"),
    to: some("created_at"),
    min_attempts: [1, 2],
    max_attempts: [0, 1],
  });
  const combined = Array.from({ length: 20 }, () => Object.assign({}, ...random.shuffled(singles).slice(0, 2)));
  return [...singles, ...combined];
}

async function compare({ model, api, faults }, random) {
  expect(faults).toEqual([]);
  const all = await deliveriesOf(api());
  const byKey = (summaries) => summaries.toSorted((a, b) => keyOf(a).localeCompare(keyOf(b)));
  expect(byKey(all)).toMatchObject(byKey(model.deliveries.map(model.summaryOf)));
  const ids = new Map(all.map((summary) => [keyOf(summary), summary.id]));
  const idsOf = (deliveries) => deliveries.map((each) => ids.get(keyOf(model.summaryOf(each)))).sort();

  for (const filter of filtersFor(model, random)) {
    const expected = idsOf(model.found(filter)).reverse();
    const limit = Math.min(1000, Math.ceil((expected.length + 1) / random.between(1, 3)));
    expect([filter, (await deliveriesOf(api(), { ...filter, limit })).map(({ id }) => id)]).toEqual([filter, expected]);
    if (filter.status) continue;
    const [failed, skipped] = ["failed", "skipped"].map((status) => idsOf(model.retryable(filter, status)));
    expect([filter, await api().preview({ filter })]).toMatchObject([
      filter,
      {
        delivery_ids: [...failed, ...skipped].slice(0, 100),
        total: failed.length + skipped.length,
        total_skipped: skipped.length,
      },
    ]);
  }

  const listed = (await eventsOf(api())).filter(({ protocol }) => protocol !== "system");
  expect(listed.map(({ id, delivery_count }) => [id, delivery_count])).toEqual(
    model.events.map(({ id }) => [id, model.found({ event_id: id }).length]).sort(),
  );
  for (const destination of model.destinations.filter(({ removed }) => !removed)) {
    const { backlog } = await api().get(`/v1/destinations/${destination.id}/health`);
    expect(backlog).toBe(model.found({ destination_id: destination.id, status: "pending" }).length);
  }

  const kinds = Map.groupBy(model.deliveries, ({ status, cycle, requests }) => [status, cycle, requests.length].join());
  for (const delivery of [...kinds.values()].flatMap((kind) => random.shuffled(kind).slice(0, 3))) {
    const { requests, cycle, format, destination } = delivery;
    const trace = await api().trace(idsOf([delivery])[0]);
    expect(trace).toMatchObject({
      ...model.summaryOf(delivery),
      cycle,
      outbound: { state: "available", format },
      attempts: requests.map((request, index) => ({
        number: index + 1,
        cycle: request.cycle,
        http_status: request.status,
      })),
      available_actions: ["retry", "replay", "cancel"].filter((action) => model.allows(action, delivery)),
    });
    if (!destination.isBatched && requests.at(-1)?.cycle === cycle)
      expect(trace.outbound.body).toBe(requests.at(-1).body);
  }
}

test.each(SEEDS)("requests, searches, previews and traces agree with a model, seed %d", async (seed) => {
  const random = createRandom(seed, "steps");
  // How many choices a comparison or a step draws depends on timing, so each has a stream of its own.
  await using run = await startRun(createRandom(seed, "details"));
  for (const step of ["add", "add", "add", ...TRAFFIC]) await run.steps[step]();
  const deck = [...Object.keys(run.steps).filter((step) => step !== "add"), ...TRAFFIC, "changeRule", "retry"];
  for (let round = 1; round <= ROUNDS; round++) {
    for (const step of [...random.shuffled(deck), "publish", "read"]) await run.steps[step]();
    await run.settle();
    await compare(run, createRandom(seed, `comparison ${round}`));
  }
  await run.resumeAll();
  await run.settle();
  expect(run.faults).toEqual([]);
  expect(await deliveriesOf(run.api(), { status: "pending" })).toEqual([]);

  // The run is of use only if it has been through eras and a reuse of lane numbers.
  const [reached] =
    await run.sql`select (select era from workspace_state) as era, max(lane) as lane from lane_settings`;
  expect([reached.era, reached.lane, run.model.destinations.length]).toEqual([ROUNDS, 2, 3 + ROUNDS]);
});
