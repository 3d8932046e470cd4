import { ok } from "node:assert/strict";
import { createWorkspace } from "../../support/client.ts";
import { until } from "../../support/until.ts";
import { addDestination, adminOf, DEVICES, fleet, publishNumbered, range, WIDE_OPEN } from "../fixtures.ts";
import { arrivals, compare, medians, rateDuring } from "../measure.ts";
import { options, scaled } from "../options.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage, receiver } from "../stage.ts";
import { flowRate } from "./end-to-end.ts";

const IDLE = scaled(10_000);
const STUCK = scaled(100_000);
/** A workspace has room for 100 destinations. */
const IDLE_A_WORKSPACE = 96;
const TROUBLED_OTHERS = 4;

/** A paused, a failing and a hanging destination, which share this many deliveries. */
async function addTrouble(admin, deliveries) {
  const fields = { event_types: ["order.paid"], retry: { max_attempts: 100 } };
  const paused = await addDestination(admin, "failing", fields);
  await admin.post(`/v1/destinations/${paused.id}/pause`, {});
  await addDestination(admin, "failing", {
    ...fields,
    breaker: { failures: 1, first_probe_seconds: 3600, pause_seconds: 3600 },
  });
  await addDestination(admin, "hanging", {
    ...fields,
    limits: { concurrency: 4, rate_per_second: 1000 },
    retry: { max_attempts: 100, timeout_seconds: 2 },
    breaker: { failures: 10_000 },
  });
  await publishNumbered(admin, Math.ceil(deliveries / 3));
}

/** One is made through the API and copied, since ten thousand calls would take minutes. */
async function addIdle(sql, admin) {
  const { id } = await addDestination(admin, "failing", { event_types: ["order.refunded"] });
  await sql`
    with copies as (
      insert into destinations
      select (jsonb_populate_record(d, jsonb_build_object('id', md5(d.id::text || n)))).*
      from destinations d, generate_series(2, ${IDLE_A_WORKSPACE}) n where d.id = ${id}
      returning workspace_id, id),
    made as (
      insert into lanes (workspace_id, destination_id, number)
      select *, (select max(number) from lanes where workspace_id = ${admin.id}) + row_number() over () from copies
      returning *)
    insert into lane_settings (workspace, lane, from_position, destination_id, rendering, event_types)
    select w.number, made.number, w.next_position, destination_id, 'json', '["order.refunded"]'
    from made join workspace_state w using (workspace_id)`;
  await sql`update workspace_state set routing_version = gen_random_uuid() where workspace_id = ${admin.id}`;
}

async function crowd(fixture) {
  await using stage = await openStage(fixture);
  const server = await stage.serve({ profiled: false });
  const admins = [adminOf(server, fixture.workspaces[0])];
  while (admins.length * IDLE_A_WORKSPACE < IDLE) admins.push(await createWorkspace(server.url, { limits: WIDE_OPEN }));
  await addTrouble(admins[0], STUCK / 2);
  for (const other of range(TROUBLED_OTHERS)) await addTrouble(admins[1 + other], STUCK / 2 / TROUBLED_OTHERS);
  for (const admin of admins) await addIdle(stage.sql, admin);
  await until(async () => (await stage.count("lanes where breaker_until_ms is not null")) === 1 + TROUBLED_OTHERS);
  await until(async () => (await receiver.call("counts")).hanging > 0);
  ok((await stage.backlog()) >= STUCK, "Too few deliveries are stuck.");
  return await stage.keep();
}

export async function neighbours() {
  const alone = await fleet(1, DEVICES);
  const crowded = await crowd(alone);
  const result = await compare(
    () => flowRate("crowded", crowded),
    () => flowRate("alone", alone),
  );
  return [compared("A healthy destination among idle and stuck ones, against alone", result, perSecond, atLeast(0.8))];
}

/** Two of the slow receivers' answers. */
const BESIDE_SLOW_MS = options.quick ? 2000 : 14_000;
const EVENT_EVERY_MS = 100;

/** Ten events a second to a new destination, among workspaces of eight slow ones. Every setting is the default. */
async function rateBesideSlow(workspaces, inTheirWorkspace) {
  await using stage = await openStage();
  const server = await stage.serve();
  const crowd = await Array.fromAsync(range(workspaces), () => createWorkspace(server.url));
  for (const admin of crowd) {
    for (const _ of range(8)) await addDestination(admin, "slow", { event_types: ["report.made"] });
  }
  const admin = inTheirWorkspace ? crowd[0] : await createWorkspace(server.url);
  await addDestination(admin, "healthy", { event_types: ["order.paid"] });
  const events = Array(20).fill({ type: "report.made", payload: {} });
  for (const each of crowd) await each.post("/v1/events", { events });
  const slowAnswers = async () => (await receiver.call("counts")).slow;
  await until(slowAnswers);

  async function publishSteadily() {
    const startMs = performance.now();
    const published = [];
    for (const number of range(BESIDE_SLOW_MS / EVENT_EVERY_MS)) {
      published.push(admin.publish({ number }, { type: "order.paid" }));
      await Bun.sleep(Math.max(0, startMs + (number + 1) * EVENT_EVERY_MS - performance.now()));
    }
    await Promise.all(published);
  }
  const before = await slowAnswers();
  const rate = await rateDuring(`beside ${8 * workspaces} slow`, stage, arrivals, publishSteadily);
  const answered = (await slowAnswers()) - before;
  console.log(`  the slow receivers answered ${answered} requests meanwhile`);
  ok(options.quick || answered > 0, "The slow destinations were starved.");
  return { rate };
}

export async function slowNeighbours() {
  const cases = [
    ["eight in its workspace", 1, true],
    ["64 workspaces of eight", 64, false],
  ];
  return Array.fromAsync(cases, async ([crowd, ...setting]) => {
    const { rate } = await medians(() => rateBesideSlow(...setting));
    const work = `A healthy destination beside receivers that answer after 7 s: ${crowd}`;
    return { work, ours: perSecond(rate), target: "at least 8", met: rate >= 8 };
  });
}
