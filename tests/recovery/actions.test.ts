import { expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { recover } from "../../src/recovery/recover.ts";
import { startSweep } from "../../src/recovery/sweeps.ts";
import { overtaken } from "../accounts/lock-waits.ts";
import { addMember, outcome } from "../accounts/people.ts";
import { hang } from "../support/receiver.ts";
import { DAY_MS, obstaclesOf, openScene, sharedWaybill } from "./scene.ts";

const waybill = sharedWaybill();

test("a retry and a replay send the same bytes under the same IDs, each validly signed", async () => {
  await using scene = await openScene(waybill);
  await scene.post("/v1/events", '{"type":"order.paid","payload":{"zz":1.10,"a":"é"}}');
  const [id] = await scene.settled({ status: "failed" });
  scene.repair();
  expect(await scene.recover("retry", [id])).toMatchObject({
    status: 202,
    body: { status: "queued", delivery_ids: [id] },
  });
  await scene.settled({ status: "delivered" });
  expect((await scene.recover("replay", [id])).status).toBe(202);
  const trace = await scene.traceWhen(id, (found) => found.status === "delivered" && found.cycle === 3);

  expect(trace.outbound.body).toEndWith('"payload":{"zz":1.10,"a":"é"}}');
  const signature = `sha256=${createHmac("sha256", scene.destination.secret).update(trace.outbound.body).digest("hex")}`;
  expect(scene.receiver.requests).toMatchObject(
    ["1", "2", "3"].map((attempt) => ({
      body: trace.outbound.body,
      headers: {
        "x-struct-attempt": attempt,
        "x-struct-delivery-id": id,
        "webhook-id": trace.event_id,
        "x-struct-signature": signature,
      },
    })),
  );
  expect(trace.actions).toMatchObject([
    { action: "retry", cycle: 2 },
    { action: "replay", cycle: 3 },
  ]);
  const audit = (await scene.get("/v1/audit")).data.slice(0, 2);
  expect(audit).toMatchObject(
    ["recovery.replay", "recovery.retry"].map((action) => ({ action, details: { delivery_ids: [id] } })),
  );
});

test("after three failures, two clicks on Retry start one cycle, whose first attempt is number 4", async () => {
  const retry = { max_attempts: 3, backoff_seconds: 0.01, jitter_seconds: 0 };
  await using scene = await openScene(waybill, { destination: { retry } });
  const [id] = await scene.fail();
  scene.receiver.respondWith(hang);
  const answers = await Promise.all([scene.recover("retry", [id]), scene.recover("retry", [id])]);
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 409]);
  await scene.receiver.waitFor(4);
  expect(await scene.trace(id)).toMatchObject({
    status: "delivering",
    cycle: 2,
    attempt_count: 4,
    cycle_attempt_count: 1,
    queue: { attempts_left: 3 },
    attempts: [
      { outcome: "retry" },
      { outcome: "retry" },
      { number: 3, cycle: 1 },
      { number: 4, cycle: 2, outcome: "running" },
    ],
  });
});

test("one ineligible ID among 100 changes nothing", async () => {
  await using scene = await openScene(waybill);
  const failed = await scene.fail(99);
  scene.repair();
  await scene.publish();
  const [delivered] = await scene.settled({ status: "delivered" });
  const before = await scene.search();

  const refused = await scene.recover("retry", [...failed, delivered]);
  expect(refused).toMatchObject({ status: 409, body: { code: "ineligible" } });
  expect(obstaclesOf(refused.body)).toEqual([[delivered, "wrong_status"]]);
  expect(await scene.preview({ action: "retry", delivery_ids: [...failed, delivered] })).toMatchObject({
    delivery_ids: failed,
    obstacles: refused.body.obstacles,
  });
  expect(await scene.search()).toEqual(before);
  expect((await scene.get("/v1/audit?action=recovery.retry")).data).toEqual([]);
});

test("twenty concurrent copies of a request act once, and its ID can't be used for another", async () => {
  await using scene = await openScene(waybill);
  const ids = await scene.fail(2);
  const request_id = crypto.randomUUID();
  const answers = await Promise.all(Array.from({ length: 20 }, () => scene.recover("retry", ids, { request_id })));
  expect(new Set(answers.map(({ status, text }) => `${status} ${text}`))).toEqual(new Set([`202 ${answers[0].text}`]));
  await scene.settled({ status: "failed", min_attempts: 2 }, 2);

  expect((await scene.recover("retry", ids.toReversed(), { request_id })).text).toBe(answers[0].text);
  expect((await scene.recover("retry", [ids[0]], { request_id })).status).toBe(409);
  await expect(scene.sweep({}, { request_id })).rejects.toThrow("409");
  expect(await scene.trace(ids[0])).toMatchObject({ status: "failed", cycle: 2, actions: [{ action: "retry" }] });
  expect((await scene.get("/v1/audit?action=recovery.retry")).data).toHaveLength(1);
});

test("the fourth manual cycle is refused", async () => {
  await using scene = await openScene(waybill);
  const [id] = await scene.fail();
  for (const attempts of [2, 3, 4]) {
    expect((await scene.recover("retry", [id])).status).toBe(202);
    await scene.settled({ status: "failed", min_attempts: attempts });
  }
  expect(obstaclesOf((await scene.recover("retry", [id])).body)).toEqual([[id, "cycle_limit"]]);
  expect(await scene.trace(id)).toMatchObject({
    available_actions: [],
    next_step: { code: "cycle_limit", action: null },
  });
  expect((await scene.preview({ filter: {} })).total).toBe(0);
  expect((await scene.sweep()).total).toBe(0);
});

test("the twenty-first action in a minute is refused, and refusals and repeats don't count", async () => {
  await using scene = await openScene(waybill);
  await scene.pause();
  await scene.publishMany(20);
  const [last, ...ids] = await scene.settled({ status: "pending" }, 20);
  const request_id = crypto.randomUUID();
  const sweep = await scene.sweep({}, { request_id });
  for (const id of ids) {
    expect((await scene.recover("replay", [id])).status).toBe(409);
    expect((await scene.recover("cancel", [id])).status).toBe(202);
  }
  const refused = await scene.recover("cancel", [last]);
  expect(refused).toMatchObject({ status: 429, body: { code: "action_rate" } });
  expect(Number(refused.headers.get("retry-after"))).toBeWithin(1, 61);
  expect(await scene.sweep({}, { request_id })).toEqual(sweep);
  await waybill.advanceClock(60_000);
  expect((await scene.recover("cancel", [last])).status).toBe(202);
});

test("a retry refused at the ceiling leaves the dead letter in place", async () => {
  await using scene = await openScene(waybill, { limits: { max_pending: 2, outage_reserve: 0 } });
  const [id] = await scene.fail();
  await scene.pause();
  await scene.publishMany(2);
  const before = await scene.trace(id);
  const refused = await scene.recover("retry", [id]);
  expect(refused).toMatchObject({
    status: 429,
    body: { code: "ceiling", obstacles: [{ delivery_id: id, code: "ceiling" }] },
  });
  expect(obstaclesOf(await scene.preview({ action: "retry", delivery_ids: [id] }))).toEqual([[id, "ceiling"]]);
  expect(await scene.trace(id)).toEqual(before);
});

test("cancel takes what waits but not what is being sent, and a retry undoes it", async () => {
  await using scene = await openScene(waybill, { respond: hang, destination: { limits: { concurrency: 1 } } });
  await scene.publishMany(2);
  await scene.receiver.waitFor(1);
  const [[running], [waiting]] = await Promise.all([
    scene.settled({ status: "delivering" }),
    scene.settled({ status: "pending" }),
  ]);
  expect(obstaclesOf((await scene.recover("cancel", [running, waiting])).body)).toEqual([[running, "wrong_status"]]);
  expect((await scene.recover("cancel", [waiting], { confirm_duplicates: undefined })).body.status).toBe("cancelled");
  expect((await scene.health()).backlog).toBe(1);
  expect(await scene.trace(waiting)).toMatchObject({ status: "cancelled", queue: null, available_actions: ["retry"] });

  scene.repair();
  scene.receiver.release(200);
  await scene.recover("retry", [waiting]);
  await scene.settled({ status: "delivered" }, 2);
  expect(scene.receiver.requests).toHaveLength(2);
});

test("a skipped delivery waits for its rule to change, and the new rule decides", async () => {
  const over = (value) => ({ rule: { key: "n", operator: ">", value } });
  await using scene = await openScene(waybill, { status: 200, destination: over(5) });
  await scene.publishMany(2);
  const [low, high] = await scene.settled({ status: "skipped" }, 2);
  expect(obstaclesOf((await scene.recover("retry", [high])).body)).toEqual([[high, "rule_unchanged"]]);
  expect((await scene.preview({ filter: {} })).total).toBe(0);

  await scene.patch(scene.destination.path, over(0));
  expect(await scene.preview({ filter: {} })).toMatchObject({ delivery_ids: [low, high], total: 2, total_skipped: 2 });
  expect((await scene.preview({ action: "retry", delivery_ids: [low, high] })).excluded_ids).toEqual([low]);
  expect((await scene.recover("retry", [low, high])).body).toMatchObject({ delivery_ids: [high], skipped_ids: [low] });
  expect(await scene.settled({ status: "delivered" })).toEqual([high]);
  expect(await scene.trace(low)).toMatchObject({
    status: "skipped",
    manual_cycles: 0,
    next_step: { code: "skipped_by_rule" },
  });
  expect((await scene.preview({ filter: {} })).total).toBe(0);
});

test("recovery never sends what the present rule excludes, to the last digit", async () => {
  await using scene = await openScene(waybill);
  const ids = await scene.fail(2, (n) => ({ n: JSON.rawJSON(`900719925474099${2 + n}`) }));
  scene.repair();
  await scene.patch(scene.destination.path, '{"rule":{"key":"n","operator":"==","value":9007199254740993}}');
  expect((await scene.recover("retry", ids)).body).toMatchObject({ delivery_ids: [ids[1]], skipped_ids: [ids[0]] });
  await scene.settled({ status: "delivered" });

  await scene.patch(scene.destination.path, { rule: { key: "n", operator: "<", value: 0 } });
  expect((await scene.recover("replay", [ids[1]])).body).toMatchObject({ status: "skipped", delivery_ids: [] });
  expect((await scene.search()).map(({ status }) => status)).toEqual(["delivered", "skipped"]);
  expect(scene.receiver.accepted).toHaveLength(1);
});

test("a disabled destination's failures can be retried once it is enabled, and a removed one's never", async () => {
  await using scene = await openScene(waybill);
  const [id] = await scene.fail();
  const obstacles = async () =>
    (await scene.preview({ action: "retry", delivery_ids: [id] })).obstacles.map(({ code }) => code);
  const eligible = async () => (await scene.preview({ filter: {} })).total;
  await scene.patch(scene.destination.path, { enabled: false });
  expect([await obstacles(), await eligible()]).toEqual([["destination_disabled"], 0]);
  await scene.patch(scene.destination.path, { enabled: true });
  expect([await obstacles(), await eligible()]).toEqual([[], 1]);
  await scene.delete(scene.destination.path);
  expect([await obstacles(), await eligible()]).toEqual([["destination_removed"], 0]);
  expect(await scene.trace(id)).toMatchObject({
    destination_name: "receiver",
    next_step: { code: "destination_removed" },
  });
});

test("an admin who is demoted after the request's own check is refused by the database", async () => {
  await using scene = await openScene(waybill);
  const delivery_ids = await scene.fail();
  const request = { request_id: crypto.randomUUID(), confirm_duplicates: true };
  for (const call of [
    (actor) => recover(waybill.app, actor, { ...request, action: "retry", delivery_ids }),
    (actor) => startSweep(waybill.app, actor, { ...request, filter: {}, include_skipped: false }),
  ]) {
    const { id, actor } = await addMember(waybill, scene, "admin");
    const demote = async (tx) => {
      await tx`select from workspace_state where workspace_id = ${scene.id} for no key update`;
      await tx`update memberships set role = 'viewer' where user_id = ${id}`;
    };
    expect(await overtaken(waybill, () => outcome(call(actor)), demote)).toBe("forbidden");
  }
  expect(await scene.trace(delivery_ids[0])).toMatchObject({ status: "failed", cycle: 1 });
});

test("bad requests and another workspace's deliveries are refused", async () => {
  await using scene = await openScene(waybill);
  await using other = await openScene(waybill);
  const [id] = await scene.fail();
  const many = Array.from({ length: 101 }, () => crypto.randomUUID());
  for (const fields of [
    { confirm_duplicates: false },
    { confirm_duplicates: undefined },
    { request_id: "1" },
    { delivery_ids: [] },
    { delivery_ids: many },
  ]) {
    expect((await scene.recover("retry", [id], fields)).status).toBe(400);
  }
  for (const body of [
    {},
    { action: "retry" },
    { filter: {}, action: "retry", delivery_ids: [id] },
    { filter: { colour: "red" } },
  ]) {
    expect((await scene.call("POST", "/v1/recoveries/preview", body)).status).toBe(400);
  }
  await expect(scene.sweep({}, { confirm_duplicates: false })).rejects.toThrow("400");
  expect((await other.recover("retry", [id])).status).toBe(404);
  expect((await other.preview({ filter: { destination_id: scene.destination.id } })).total).toBe(0);
});

test("from the moment that its payload expires, a delivery can't be recovered", async () => {
  await using scene = await openScene(waybill);
  const [id] = await scene.fail();
  await waybill.advanceClock(7 * DAY_MS - 600_000);
  expect((await scene.preview({ filter: {} })).delivery_ids).toEqual([id]);
  await waybill.advanceClock(600_000);
  expect(obstaclesOf((await scene.recover("retry", [id])).body)).toEqual([[id, "payload_expired"]]);
  expect((await scene.preview({ filter: {} })).total).toBe(0);
});
