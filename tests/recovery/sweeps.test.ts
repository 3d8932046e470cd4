import { expect, test } from "bun:test";
import { createAuthority } from "../support/certificates.ts";
import { createTestDatabase } from "../support/database.ts";
import { deliveriesOf } from "../support/history.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { openScene, ROOMY, sharedWaybill, troublesOf, UNGUARDED, withRecovery } from "./scene.ts";

const waybill = sharedWaybill();

test("after a certificate expires, one sweep delivers 10,000 dead letters in the new format, across a restart", async () => {
  const total = 10_000;
  const authority = createAuthority();
  const database = await createTestDatabase();
  const options = { database, resolve: async () => ["127.0.0.1"] };
  await using broken = startReceiver({ tls: authority.issue("collector.example.com", { expired: true }) });
  const { port } = new URL(broken.url);
  const first = await startWaybill(options);
  const before = withRecovery(await first.createWorkspace({ limits: ROOMY }));
  const { id } = await before.post("/v1/destinations", {
    ...UNGUARDED,
    name: "collector",
    url: `https://collector.example.com:${port}/events`,
    tls: { ca_pem: authority.pem },
    auth: { type: "bearer", token: "old-token" },
  });
  const path = `/v1/destinations/${id}`;
  await before.publishMany(total + 1);
  const [last] = await before.search({ limit: 1 });
  // The ten-thousandth failure in a row is the most that a breaker can be set to allow.
  await until(async () => {
    const [{ backlog, breaker_until_ms }] = await first.sql`select backlog, breaker_until_ms from lanes`;
    if (breaker_until_ms) await before.post(`${path}/resume`);
    return backlog === 0 && !breaker_until_ms;
  }, 200_000);
  expect((await before.trace(last.id)).next_step).toMatchObject({ code: "certificate", action: "sweep" });
  const filter = { destination_id: id, error_category: "tls" };
  const failed = (await deliveriesOf(before, { status: "failed" })).reverse();
  expect(await before.preview({ filter })).toMatchObject({
    delivery_ids: failed.slice(0, 100).map((row) => row.id),
    total,
    total_capped: true,
  });

  await broken.close();
  await using collector = startReceiver({ port: Number(port), tls: authority.issue("collector.example.com") });
  await before.patch(path, { format: "cloudevents", auth: { type: "bearer", token: "new-token" } });
  // A low ceiling keeps the sweep from finishing before the restart.
  await first.operator.patch(`/v1/workspaces/${before.id}`, { limits: { max_pending: 2000, outage_reserve: 0 } });
  const sweep = await before.sweep(filter);
  expect(sweep).toMatchObject({ status: "running", total: total + 1 });
  await until(() => collector.requests.length >= 2000);
  await first.dispose();
  expect(collector.requests.length).toBeLessThan(total);

  const second = await startWaybill(options);
  const after = withRecovery(second.workspace(before));
  expect(await after.sweepWhen(sweep.id)).toMatchObject({ total: total + 1, queued: total + 1 });
  await until(async () => (await second.sql`select from lanes where backlog = 0`).length);
  const seen = collector.requests.map(({ headers, json }) =>
    [
      headers["x-struct-delivery-id"],
      json.id,
      json.specversion,
      headers.authorization,
      headers["x-struct-attempt"],
    ].join(),
  );
  expect(seen.sort()).toEqual(
    failed.map((row) => [row.id, `${row.id.slice(0, 34)}00`, "1.0", "Bearer new-token", row.attempt_count + 1].join()),
  );
  await second.dispose();
  await database.drop();
}, 240_000);

test("a sweep takes what had failed and matched when it began, once, with two processes at work", async () => {
  await using second = await startWaybill({ database: waybill.database });
  await using scene = await openScene(waybill, { limits: { max_pending: 1000 } });
  const ids = await scene.fail(600);
  await scene.publish({}, { type: "order.refunded" });
  const [unmatched] = await scene.settled({ status: "failed", event_type: "order.refunded" });
  await second.operator.patch(`/v1/workspaces/${scene.id}`, { limits: { max_pending: 200 } });

  const { id } = await scene.sweep({ event_type: "order.paid", status: "delivered" });
  await scene.publish();
  expect(await scene.sweepWhen(id)).toMatchObject({ total: 600, queued: 600, filter: { event_type: "order.paid" } });
  await scene.settled({ status: "failed" }, 602);
  expect(await scene.settled({ min_attempts: 2, max_attempts: 2 }, 600)).toEqual(ids);
  expect((await scene.trace(unmatched)).cycle).toBe(1);
  expect(await scene.trace(ids[0])).toMatchObject({ manual_cycles: 1, actions: [{ id, action: "sweep", cycle: 2 }] });
  expect(troublesOf(waybill, second)).toEqual([]);
});

test("a sweep waits for room, leaves a fifth of the ceiling to new events, and can be stopped", async () => {
  await using scene = await openScene(waybill);
  await scene.fail(30);
  await waybill.operator.patch(`/v1/workspaces/${scene.id}`, { limits: { max_pending: 10, outage_reserve: 0 } });
  await scene.pause();
  const { id } = await scene.sweep();
  expect(await scene.sweepWhen(id, (sweep) => sweep.waiting_for_room)).toMatchObject({
    status: "running",
    total: 30,
    queued: 8,
  });
  await scene.publishMany(2);

  expect(await scene.post(`/v1/sweeps/${id}/stop`)).toMatchObject({
    status: "stopped",
    queued: 8,
    waiting_for_room: false,
  });
  scene.repair();
  await scene.resume();
  await scene.settled({ status: "delivered" }, 10);
  const rest = await scene.sweep();
  expect(await scene.sweepWhen(rest.id)).toMatchObject({ total: 22, queued: 22 });
  expect((await scene.get("/v1/sweeps")).data).toMatchObject([{ id: rest.id }, { id, status: "stopped", queued: 8 }]);
  expect((await scene.get(`/v1/audit?target_id=${id}`)).data.map(({ action }) => action)).toEqual([
    "sweep.stopped",
    "sweep.started",
  ]);
});

test("skipped deliveries follow the failures in a preview, and a sweep takes them only if asked", async () => {
  const over = (value) => ({ rule: { key: "n", operator: ">", value } });
  await using scene = await openScene(waybill, { destination: over(1) });
  await scene.publishMany(3);
  const [failed, skipped] = await Promise.all([
    scene.settled({ status: "failed" }),
    scene.settled({ status: "skipped" }, 2),
  ]);
  scene.repair();
  await scene.patch(scene.destination.path, over(0));
  expect((await scene.preview({ filter: { status: "delivered" } })).delivery_ids).toEqual([...failed, ...skipped]);

  expect(await scene.sweepWhen((await scene.sweep()).id)).toMatchObject({ total: 1, queued: 1 });
  expect(await scene.sweepWhen((await scene.sweep({}, { include_skipped: true })).id)).toMatchObject({
    total: 2,
    queued: 1,
    skipped: 1,
  });
  await scene.settled({ status: "delivered" }, 2);
  expect(scene.receiver.accepted.map(({ payload }) => payload.n).sort()).toEqual([1, 2]);
});

test("auto_recover sweeps what ran out of attempts since the last success, and nothing else", async () => {
  const destination = { breaker: { failures: 3 }, limits: { concurrency: 1, rate_per_second: 1000 } };
  await using scene = await openScene(waybill, { destination });
  const [earlier] = await scene.fail();
  scene.repair();
  await scene.publish();
  await scene.settled({ status: "delivered" });
  await scene.patch(scene.destination.path, { auto_recover: true, breaker: { first_probe_seconds: 300 } });
  scene.receiver.respondWith(({ json }) => (json.payload.n === 2 ? 400 : 500));
  await scene.publishMany(3);
  const [, ...outage] = await scene.settled({ status: "failed" }, 4);
  expect((await scene.health()).breaker.state).toBe("open");

  scene.repair();
  await scene.resume();
  const sweep = await until(async () =>
    (await scene.get("/v1/sweeps")).data.find(({ status }) => status === "completed"),
  );
  expect(sweep).toMatchObject({ automatic: true, total: 2, queued: 2 });
  await scene.settled({ status: "delivered" }, 3);
  const cycles = await Promise.all([earlier, ...outage].map(async (id) => (await scene.trace(id)).cycle));
  expect(cycles).toEqual([1, 2, 2, 1]);
  expect(await scene.trace(outage[0])).toMatchObject({ manual_cycles: 0, actions: [{ action: "auto_recover" }] });
});
