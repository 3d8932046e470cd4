import { expect, test } from "bun:test";
import { gaugesJob } from "../../src/diagnostics/gauges.ts";
import { DAY_MS, openScene, sharedWaybill } from "../recovery/scene.ts";
import { hang } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const waybill = sharedWaybill();

/** The worker's heartbeat moves along, as it would have. */
async function later(ms) {
  await waybill.advanceClock(ms);
  await waybill.sql`update heartbeats set seen_at = waybill_now()`;
}

const codesOf = ({ attention }) => attention.map(({ code }) => code);
const total = (points, name) => points.reduce((sum, point) => sum + point[name], 0);

test("health counts a day's attempts, across minutes, and dead letters until they are recovered", async () => {
  await using scene = await openScene(waybill, { status: 401 });
  await scene.fail(3);
  await later(120_000);
  await scene.publish();
  await scene.settled({ status: "failed" }, 4);
  const failing = await scene.health();
  expect(failing).toMatchObject({
    backlog: 0,
    backlog_age_seconds: null,
    last_success_at: null,
    failed_24h: 4,
    unknown_24h: 0,
    dead_letters: 4,
    breaker: { state: "closed", http_status: 401 },
    attention: [{ code: "dead_letters", action: "sweep", text: expect.stringMatching(/^4 deliveries.*401/) }],
  });
  expect(failing.minutes).toHaveLength(60);
  expect([total(failing.minutes.slice(0, -2), "queued"), total(failing.minutes, "failed")]).toEqual([3, 4]);

  scene.repair();
  await scene.sweep();
  await scene.settled({ status: "delivered" }, 4);
  expect((await scene.get("/v1/overview/destinations")).data).toMatchObject([
    { delivered_24h: 4, failed_24h: 4, dead_letters: 0, last_success_at: expect.any(String), attention: [] },
  ]);
  const { hour, day } = await scene.get("/v1/overview");
  for (const series of [hour, day]) expect([total(series, "events"), total(series, "delivered")]).toEqual([4, 4]);

  await later(DAY_MS);
  expect(await scene.health()).toMatchObject({ delivered_24h: 0, failed_24h: 0 });
});

test("a request whose lease ran out counts as unknown", async () => {
  await using scene = await openScene(waybill, { respond: hang });
  await scene.publish();
  await scene.receiver.waitFor(1);
  await later(61_000);
  const [id] = await scene.settled({ status: "failed" });
  expect(await scene.health()).toMatchObject({ unknown_24h: 1, failed_24h: 0 });
  expect((await scene.trace(id)).next_step.code).toBe("outcome_unknown");
});

test("the overview names an open breaker with its cause, and that nobody hears alerts", async () => {
  await using scene = await openScene(waybill, {
    status: 502,
    destination: { retry: { backoff_seconds: 3000 }, breaker: { failures: 1, first_probe_seconds: 300 } },
  });
  await scene.publish();
  await until(async () => (await scene.health()).breaker.state === "open");
  expect(await scene.get("/v1/overview")).toMatchObject({
    backlog: { total: 1, counted: 0, reserved: 1, max_pending: 100_000, outage_reserve: 5_000_000 },
    attention: [
      { code: "breaker_open", destination_id: scene.destination.id, text: expect.stringContaining("502") },
      { code: "no_alert_destination", action: "add_destination" },
    ],
  });
  await scene.createDestination(scene.receiver, { event_types: ["waybill.alert.*"] });
  expect(codesOf(await scene.get("/v1/overview"))).toEqual(["breaker_open"]);
});

test("with no worker: that, the backlog and its age, limits below the incoming rate, and the gauges", async () => {
  await using idle = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
  const destination = { limits: { rate_per_second: 1 } };
  await using scene = await openScene(idle, { destination, limits: { max_pending: 500, outage_reserve: 0 } });
  await scene.publishMany(400);
  expect(await scene.health()).toMatchObject({ backlog: 400, worker_running: false, limit_per_second: 1 });
  expect(codesOf(await scene.health())).toEqual(["no_worker", "falling_behind", "limits_below_incoming"]);
  expect(codesOf(await scene.get("/v1/overview"))).toEqual([
    "no_worker",
    "backlog_high",
    "falling_behind",
    "limits_below_incoming",
    "no_alert_destination",
  ]);
  const [newest] = await scene.search();
  expect((await scene.trace(newest.id)).next_step.code).toBe("no_worker");
  expect((await scene.get(`/v1/devices/${(await scene.createDevice()).id}/diagnosis`)).next_step.code).toBe(
    "no_gateway",
  );

  await idle.advanceClock(3_600_000);
  const later = await scene.health();
  expect(later.backlog_age_seconds).toBeWithin(3600, 3720);
  expect(codesOf(later)).toEqual(["no_worker"]);
  await gaugesJob(idle.app).run();
  const gauge = async (name) => (await idle.app.metrics[name].get()).values[0].value;
  expect([await gauge("backlog"), await gauge("openBreakers"), await gauge("leases")]).toEqual([400, 0, 0]);
  expect(await gauge("backlogAgeSeconds")).toBeWithin(3600, 3720);
});

test("destinations that are each within the workspace's rate, but not together, need attention", async () => {
  await using idle = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
  await using scene = await openScene(idle, { limits: { rate_per_second: 10 } });
  for (let n = 0; n < 15; n++) await scene.createDestination(scene.receiver);
  await scene.publishMany(90);
  const { attention } = await scene.get("/v1/overview");
  expect(attention.filter(({ code }) => code === "limits_below_incoming")).toMatchObject([
    { action: "raise_limits", destination_id: null },
  ]);
});

test("a receiver that has worked needs attention from its third failure in a row", async () => {
  const respond = ({ number }) => (number === 1 ? 200 : 500);
  await using scene = await openScene(waybill, { respond, destination: { retry: { backoff_seconds: 3000 } } });
  await scene.publish();
  await scene.settled({ status: "delivered" });
  for (const [failures, codes] of [
    [1, []],
    [2, []],
    [3, ["failing"]],
  ]) {
    await scene.publish();
    await scene.settled({ error_category: "http_transient" }, failures);
    expect(codesOf(await scene.health())).toEqual(codes);
  }
});
