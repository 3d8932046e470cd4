import { ok } from "node:assert/strict";
import { eventIdOf } from "../../../src/events/ids.ts";
import { adminOf } from "../fixtures.ts";
import { history } from "../history.ts";
import { median } from "../measure.ts";
import { LARGE_HISTORY, options } from "../options.ts";
import { atMost, compared, figure, millis } from "../report.ts";
import { openStage } from "../stage.ts";
import { clockMs } from "../system.ts";

const BOUND = 2;
/** The worst of many noisy ratios is mostly noise, so a read that comes near the bound is timed longer. */
const [FIRST_ROUNDS, MORE_ROUNDS, NEAR] = options.quick ? [1, 2, 1.8] : [3, 12, 1.5];

/** For each filter, values that match many deliveries, few and none. */
function filtersOf({ destinations, devices, failedId, startMs, spanMs, rareMs }) {
  const time = (ms) => new Date(Math.floor(startMs + ms)).toISOString();
  const { healthy, flaky, paused, alarms, payments, rare, absent } = destinations;
  const named = (...values) => Object.fromEntries(values.map((value) => [value, value]));
  return {
    destination_id: { healthy, flaky, paused, alarms, payments, rare, absent },
    device_id: devices,
    from: { half: time(spanMs / 2), recent: time(spanMs - rareMs), future: time(2 * spanMs) },
    to: { half: time(spanMs / 2), early: time(rareMs), past: time(-spanMs) },
    event_id: { present: eventIdOf(failedId), absent: `${failedId.slice(0, 24)}ffffffff0000` },
    status: named("delivered", "failed", "skipped", "pending", "cancelled", "delivering"),
    error_category: named("timeout", "http_permanent", "dns", "tls"),
    min_attempts: named(1, 2, 4, 10),
    max_attempts: named(1, 0),
    protocol: named("secure-v2", "http", "system"),
    event_type: named("telemetry.received", "order.shipped", "device.offline", "order.lost"),
    correlation_id: { ...named("order-1", "rare", "absent"), frame: eventIdOf(failedId) },
  };
}

const COMPANIONS = {
  destination_id: ["healthy", "flaky", "payments"],
  device_id: ["common"],
  from: ["half"],
  to: ["half"],
};

/** By name, each with its group of the table. */
function readsOf(admin, facts) {
  const filters = filtersOf(facts);
  const reads = new Map();
  function addSearch(group, ...parts) {
    const name = parts.map((part) => part.join("=")).sort();
    const query = new URLSearchParams(parts.map(([filter, kind]) => [filter, filters[filter][kind]]));
    reads.set(name.join(" & "), { group, request: () => admin.get(`/v1/deliveries?${query}`) });
  }
  for (const [filter, values] of Object.entries(filters)) {
    for (const kind of Object.keys(values)) {
      addSearch("filters alone", [filter, kind]);
      for (const [other, kinds] of Object.entries(COMPANIONS)) {
        if (other !== filter) for (const its of kinds) addSearch("pairs", [filter, kind], [other, its]);
      }
    }
  }
  addSearch("pairs", ["status", "skipped"], ["device_id", "never skipped"]);
  addSearch("pairs", ["status", "skipped"], ["destination_id", "alarms"]);

  const { destinations, devices, failedId } = facts;
  const preview = (filter) => () => admin.post("/v1/recoveries/preview", { filter });
  const get = (path) => () => admin.get(path);
  const others = {
    "preview of a destination with no failures": preview({ destination_id: destinations.healthy }),
    trace: get(`/v1/deliveries/${failedId}`),
    health: get(`/v1/destinations/${destinations.flaky}/health`),
    overview: get("/v1/overview"),
    events: get("/v1/events"),
    "events before a time": get(`/v1/events?to=${filters.to.half}`),
    readings: get(`/v1/devices/${devices.common}/readings`),
    "readings of a silent device": get(`/v1/devices/${devices.absent}/readings`),
  };
  for (const [name, request] of Object.entries(others)) reads.set(name, { group: "other reads", request });
  return reads;
}

async function timed({ request }) {
  const startMs = clockMs();
  await request();
  return clockMs() - startMs;
}

/** The two sizes take turns, so that other load on the machine falls on both alike. */
async function timeBoth(small, large) {
  const rounds = [];
  async function timeUpTo(count) {
    while (rounds.length < count) rounds.push([await timed(small), await timed(large)]);
    const [baseline, ours] = [0, 1].map((size) => median(rounds.map((pair) => pair[size])));
    return { ours, baseline, ratio: ours / baseline };
  }
  const first = await timeUpTo(FIRST_ROUNDS);
  return first.ratio < NEAR ? first : timeUpTo(FIRST_ROUNDS + MORE_ROUNDS);
}

/** It runs once, whatever the number of runs. The table gets the middle read, and the worst of each group. */
export async function search() {
  await using stages = new AsyncDisposableStack();
  const [small, large] = await Array.fromAsync([LARGE_HISTORY / 10, LARGE_HISTORY], async (size) => {
    const fixture = await history(size);
    const server = await stages.use(await openStage(fixture)).serve({ roles: "web" });
    const reads = readsOf(adminOf(server, fixture.history), fixture.history);
    for (const status of ["delivered", "failed", "skipped", "pending", "cancelled"]) {
      const { data } = await reads.get(`status=${status}`).request();
      ok(data.length > 0 && data.every((found) => found.status === status), `The history has nothing ${status}.`);
    }
    return reads;
  });
  const results = [];
  for (const [name, read] of small) results.push({ name, ...read, ...(await timeBoth(read, large.get(name))) });
  results.sort((a, b) => a.ratio - b.ratio);
  for (const { name, baseline, ours, ratio } of results.slice(-20)) {
    console.log(`  ${name}: ${millis(baseline)}, then ${millis(ours)}; ratio ${figure(ratio)}`);
  }
  const sizes = `at ${figure(LARGE_HISTORY)} deliveries, against ${figure(LARGE_HISTORY / 10)}`;
  const slowest = results.toSorted((a, b) => b.ours - a.ours)[0];
  return [
    compared(`The median of ${results.length} reads ${sizes}`, results[results.length >> 1], millis, atMost(BOUND)),
    ...["filters alone", "pairs", "other reads"].map((group) => {
      const reads = results.filter((read) => read.group === group);
      const over = reads.filter(({ ratio }) => ratio > BOUND).length;
      const work = `The worst of ${reads.length} ${group}, with ${over} over the target: ${reads.at(-1).name}`;
      return compared(work, reads.at(-1), millis, atMost(BOUND));
    }),
    compared(`The slowest read: ${slowest.name}`, slowest, millis),
  ];
}
