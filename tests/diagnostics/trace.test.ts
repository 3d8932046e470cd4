import { expect, test } from "bun:test";
import { openScene, sharedWaybill, withRecovery } from "../recovery/scene.ts";
import { rowOf } from "../support/history.ts";
import { hang } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";

const waybill = sharedWaybill();

const statesOf = ({ stages }) =>
  Object.fromEntries(stages.map(({ name, state, at }) => [name, at ? state : `${state}, no time`]));

test("gateway stages appear only for a frame that came while a capture was on", async () => {
  await using scene = await openScene(waybill, { status: 200 });
  const device = await scene.createDevice();
  const frame = framesOf(device.credential);
  const udp = await waybill.udp();
  await udp.confirm(frame(0));
  await scene.post(`/v1/devices/${device.id}/capture`, {});
  await udp.confirm(frame(7, [{ temperature: 1 }, { temperature: 2.5 }]));
  const [before, , during] = await Promise.all((await scene.settled({ status: "delivered" }, 3)).map(scene.trace));

  const later = { stored: "recorded", queued: "recorded", sent: "recorded", delivered: "recorded" };
  const gateway = (state) => ({ received: state, authenticated: state, decoded: state });
  expect(statesOf(before)).toEqual({ ...gateway("not_captured, no time"), ...later });
  expect(statesOf(during)).toEqual({ ...gateway("recorded"), ...later });
  expect(during).toMatchObject({
    device_name: "cold-room",
    reading: { values: { temperature: 2.5 }, slot: 0, sequence: 7, batch_index: 1, time_source: "transaction" },
    attempts: [{ number: 1, outcome: "delivered", http_status: 200, error_category: null }],
    next_step: { code: "delivered", action: "replay" },
  });
});

test.each([
  [{ format: "cef" }],
  [{ format: "splunk-hec", splunk: { index: "cold" }, batch: { max_events: 10 } }],
  [{ format: "cloudevents", batch: { max_events: 10 } }],
])("the outbound body is what the receiver got, whatever the settings are now: %j", async (destination) => {
  await using scene = await openScene(waybill, { status: 200, destination });
  await scene.publish({ note: "a=b|c" });
  const [id] = await scene.settled({ status: "delivered" });
  await scene.patch(scene.destination.path, {
    format: "ocsf",
    splunk: null,
    batch: { max_events: destination.batch ? 1 : 5 },
  });
  const [{ body, headers }] = scene.receiver.requests;
  expect((await scene.trace(id)).outbound).toMatchObject({
    format: destination.format,
    body,
    content_type: headers["content-type"],
  });
});

test.each([
  [401, "receiver_unauthorized", "retry"],
  [403, "receiver_unauthorized", "retry"],
  [302, "redirect", "edit_destination"],
  [404, "wrong_url", "edit_destination"],
  [422, "receiver_rejected", "retry"],
  [503, "receiver_error", "retry"],
])("a dead letter that was answered %d advises %s", async (status, code, action) => {
  await using scene = await openScene(waybill, { status });
  const [id] = await scene.fail();
  expect((await scene.trace(id)).next_step).toEqual({ code, action, text: expect.stringContaining(String(status)) });
});

test("a timeout advises accepting first and processing later", async () => {
  await using scene = await openScene(waybill, {
    respond: hang,
    destination: { retry: { max_attempts: 1, timeout_seconds: 0.1 } },
  });
  const [id] = await scene.fail();
  expect((await scene.trace(id)).next_step).toMatchObject({
    code: "receiver_timeout",
    text: expect.stringContaining("accept first"),
  });
});

test("a stored event that is not sent says why: a retry to come, the breaker, a pause, the limits", async () => {
  const destination = { retry: { backoff_seconds: 3000 }, breaker: { failures: 2, first_probe_seconds: 300 } };
  await using scene = await openScene(waybill, { destination });
  await scene.publish();
  const [id] = await scene.settled({ error_category: "http_transient" });
  expect(await scene.trace(id)).toMatchObject({
    status: "pending",
    next_attempt_at: expect.any(String),
    available_actions: ["cancel"],
    next_step: { code: "receiver_error", action: null, text: expect.stringContaining("by itself") },
  });
  await scene.publish();
  const { next_step } = await scene.traceWhen(id, (trace) => trace.next_step.code === "breaker_open");
  expect(next_step).toMatchObject({ action: "test", text: expect.stringContaining("500") });
  await scene.pause();
  expect((await scene.trace(id)).next_step).toMatchObject({ code: "paused", action: "resume" });

  await using slow = await openScene(waybill, { respond: hang, destination: { limits: { concurrency: 1 } } });
  await slow.publishMany(2);
  const [waiting] = await slow.settled({ status: "pending" });
  await waybill.advanceClock(3000);
  const trace = await slow.trace(waiting);
  expect(trace.next_step.code).toBe("waiting_for_limits");
  expect(statesOf(trace)).toEqual({
    stored: "recorded",
    queued: "recorded",
    sent: "not_reached, no time",
    delivered: "not_reached, no time",
  });
});

test("a stored event that was altered is neither shown as a body nor as sent", async () => {
  await using scene = await openScene(waybill, { destination: { format: "ocsf" } });
  await scene.pause();
  const event = await scene.publish();
  await waybill.sql`update payloads set envelope = 'altered' where ${rowOf(waybill.sql, event.id)}`;
  await scene.resume();
  const [id] = await scene.settled({ status: "failed" });
  const trace = await scene.trace(id);
  expect(trace).toMatchObject({
    outbound: { state: "altered", body: null },
    next_step: { code: "integrity", action: null },
  });
  expect(statesOf(trace).sent).toBe("not_reached, no time");
  expect(await scene.get(`/v1/events/${trace.event_id}`)).toMatchObject({ envelope: "altered", payload: null });
});

test("an event names its deliveries, and the setting that kept it from each other destination", async () => {
  await using scene = await openScene(waybill, { status: 200 });
  const add = (name, fields) => scene.createDestination(scene.receiver, { name, ...fields });
  await add("event_types", { event_types: ["security.*"] });
  await add("device", { device_id: (await scene.createDevice()).id });
  await add("rule", { rule: { key: "n", operator: "<", value: 0 }, record_skipped: false });
  await scene.patch(`/v1/destinations/${(await add("disabled")).id}`, { enabled: false });
  const { id } = await scene.post("/v1/events", '{"type":"order.paid","payload":{"n":9007199254740993,"price":1.10}}');
  await waybill.advanceClock(1);
  await add("created_later");

  const { body, text } = await scene.call("GET", `/v1/events/${id}`);
  expect(text).toContain('"payload":{"n":9007199254740993,"price":1.10}');
  expect(body).toMatchObject({
    type: "order.paid",
    deliveries: [{ destination_id: scene.destination.id }],
    next_step: null,
  });
  expect(body.excluded).toMatchObject(
    ["created_later", "device", "disabled", "event_types", "rule"].map((reason) => ({
      destination_name: reason,
      reason,
    })),
  );
  expect((await scene.call("GET", `/v1/events/${body.deliveries[0].id}`)).status).toBe(404);
  expect((await scene.call("GET", `/v1/deliveries/${id}`)).status).toBe(404);
});

test("an event with no destination says so", async () => {
  const workspace = await waybill.createWorkspace();
  const { id } = await workspace.publish();
  expect(await workspace.get(`/v1/events/${id}`)).toMatchObject({
    deliveries: [],
    next_step: { code: "no_destination" },
  });
});

test("a silent device is never shown as refused, and one that reuses a sequence is advised to rotate", async () => {
  const workspace = withRecovery(await waybill.createWorkspace());
  const device = await workspace.createDevice();
  const diagnosis = () => workspace.get(`/v1/devices/${device.id}/diagnosis`);
  const udp = await waybill.udp();
  const frames = await waybill.frames();
  udp.send(framesOf({ ...device.credential, root_secret: "00".repeat(32) })(0));
  await until(async () => (await waybill.frames()) > frames);
  const silent = await diagnosis();
  expect(silent).toMatchObject({
    last_seen_at: null,
    last_refusal: null,
    next_step: { code: "no_reading", action: "capture" },
  });
  expect(silent.checks.filter(({ state }) => state !== "ok")).toMatchObject([
    { name: "network" },
    { name: "credential", state: "unknown" },
  ]);

  const frame = framesOf(device.credential);
  udp.send(frame(0, undefined, { slot: 3 }));
  await until(async () => (await diagnosis()).next_step.code === "refused_unknown_slot");
  await waybill.advanceClock(1);
  for (let sequence = 0; sequence <= 30; sequence++) await udp.confirm(frame(sequence));
  expect((await diagnosis()).next_step.code).toBe("readings_stored");

  udp.send(frame(0, { temperature: 30 }));
  await until(async () => (await diagnosis()).last_refusal.reason === "conflict");
  await udp.confirm(frame(31));
  expect(udp.replies).toHaveLength(32);
  expect((await diagnosis()).next_step).toMatchObject({ code: "refused_conflict", action: "rotate" });
  await workspace.post(`/v1/devices/${device.id}/rotate`, {});
  expect((await diagnosis()).next_step.action).not.toBe("rotate");
});
