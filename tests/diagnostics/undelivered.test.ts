import { expect, test } from "bun:test";
import { DAY_MS, openScene, sharedWaybill } from "../recovery/scene.ts";
import { until } from "../support/until.ts";

const waybill = sharedWaybill();

const codesOf = ({ attention }) => attention.map(({ code }) => code).filter((code) => code !== "no_worker");
const dismiss = (scene, filter = {}) => scene.post("/v1/dismissals", { filter });

test("failures that have used their cycles are unrecoverable, after a warning, until they are dismissed", async () => {
  await using scene = await openScene(waybill, { status: 400 });
  const ids = await scene.fail(3);
  for (const cycle of [1, 2, 3]) {
    const last = cycle === 3 ? ids : [];
    for (const request of [{ filter: {} }, { action: "retry", delivery_ids: ids }]) {
      expect(await scene.preview(request)).toMatchObject({ total_last_cycle: last.length, last_cycle_ids: last });
    }
    await scene.sweep();
    await scene.settled({ status: "failed", min_attempts: cycle + 1 }, 3);
  }
  await scene.publish();
  const [recoverable] = await scene.settled({ failure: "dead_letter" });
  expect(await scene.settled({ failure: "unrecoverable" }, 3)).toEqual(ids);
  const health = await scene.health();
  expect([health.dead_letters, health.unrecoverable, codesOf(health)]).toEqual([
    1,
    3,
    ["dead_letters", "unrecoverable"],
  ]);
  expect((await scene.get("/v1/overview")).undelivered).toMatchObject({ dead_letters: 1, unrecoverable: 3 });

  const neighbour = await waybill.createWorkspace();
  expect(await dismiss(neighbour, { destination_id: scene.destination.id })).toEqual({ dismissed: 0, more: false });
  expect((await dismiss(scene, { failure: "dead_letter" })).dismissed).toBe(0);
  expect((await dismiss(scene, { event_id: (await scene.trace(ids[0])).event_id })).dismissed).toBe(1);
  expect([(await dismiss(scene)).dismissed, (await dismiss(scene)).dismissed]).toEqual([2, 0]);
  expect(codesOf(await scene.health())).toEqual(["dead_letters"]);
  expect(await scene.settled({ failure: "dismissed" }, 3)).toEqual(ids);
  expect(await scene.trace(ids[0])).toMatchObject({ status: "failed", dismissed_at: expect.any(String) });
  expect((await scene.trace(recoverable)).dismissed_at).toBeNull();
  const { data: audited } = await scene.get("/v1/audit?action=recovery.dismiss");
  expect(audited.map(({ details }) => details.dismissed)).toEqual([2, 1]);
});

test("a disabled destination's failures are unrecoverable, and a dismissed one is retried only by name", async () => {
  await using scene = await openScene(waybill);
  await scene.pause();
  await scene.publishMany(2001);
  const setEnabled = (enabled) => scene.patch(scene.destination.path, { enabled });
  await setEnabled(false);
  await until(async () => (await scene.health()).unrecoverable === 2001);
  expect(await scene.health()).toMatchObject({
    dead_letters: 0,
    attention: [{ code: "unrecoverable", action: "dismiss" }],
  });
  await setEnabled(true);
  expect(await scene.health()).toMatchObject({ dead_letters: 2001, unrecoverable: 0 });

  await setEnabled(false);
  expect(await dismiss(scene)).toEqual({ dismissed: 2001, more: false });
  await setEnabled(true);
  expect([(await scene.health()).dead_letters, (await scene.sweep()).total]).toEqual([0, 0]);
  const [{ id }] = await scene.search({ limit: 1 });
  await scene.resume();
  await scene.recover("retry", [id]);
  expect(await scene.settled({ failure: "dead_letter" })).toEqual([id]);
});

test("what is still undelivered is counted by cause, and each count has a filter", async () => {
  await using scene = await openScene(waybill, { respond: ({ json }) => (json.payload.n === 10 ? 400 : 401) });
  await scene.fail(11);
  const { causes, attention } = await scene.health();
  expect(causes).toEqual([
    { kind: "dead_letter", error_category: "http_permanent", http_status: 401, count: 10 },
    { kind: "dead_letter", error_category: "http_permanent", http_status: 400, count: 1 },
  ]);
  expect(attention[0].text).toContain("answered 401 (10), answered 400 (1)");
  expect(await scene.search({ http_status: 401 })).toHaveLength(10);

  scene.repair();
  await scene.sweep({ http_status: 401 });
  await scene.settled({ status: "delivered" }, 10);
  expect((await scene.get("/v1/overview")).undelivered.causes).toMatchObject([{ http_status: 400, count: 1 }]);
});

test("a failed test is no dead letter, and no sweep takes it", async () => {
  await using scene = await openScene(waybill, { status: 401 });
  await scene.post(`${scene.destination.path}/test`);
  await scene.settled({ status: "failed" });
  const health = await scene.health();
  expect([health.dead_letters, health.unrecoverable, health.causes]).toEqual([0, 0, []]);
  expect(health.minutes.filter(({ failed }) => failed > 0)).toEqual([]);
  expect([(await scene.preview({ filter: {} })).total, (await scene.sweep()).total]).toEqual([0, 0]);
});

test("a receiver that fails three requests in four is degraded, and one whose outage has ended is not", async () => {
  const destination = { limits: { concurrency: 1, rate_per_second: 1000 } };
  await using scene = await openScene(waybill, { destination });
  await scene.fail(6);
  scene.repair();
  await scene.sweep();
  await scene.settled({ status: "delivered" }, 6);
  expect(await scene.health()).toMatchObject({ degraded: false, attention: [] });

  scene.receiver.respondWith(({ json }) => (json.payload.n % 4 === 3 ? 200 : 500));
  await scene.publishMany(24);
  await scene.settled({ status: "delivered" }, 12);
  expect(await scene.health()).toMatchObject({
    degraded: true,
    attention: [{ code: "degraded", text: expect.stringContaining("15 of its last 20") }, { code: "dead_letters" }],
  });

  scene.repair();
  await scene.sweep();
  await scene.settled({ status: "delivered" }, 30);
  expect(await scene.health()).toMatchObject({ degraded: false, attention: [] });
});

test("failures whose payloads have expired are unrecoverable", async () => {
  await using scene = await openScene(waybill);
  const ids = await scene.fail(2);
  await waybill.advanceClock(8 * DAY_MS);
  const health = await scene.health();
  expect([health.dead_letters, health.unrecoverable, codesOf(health)]).toEqual([0, 2, ["unrecoverable"]]);
  expect(await scene.settled({ failure: "unrecoverable" }, 2)).toEqual(ids);
});
