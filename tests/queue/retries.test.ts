import { expect, test } from "bun:test";
import { AT_ONCE, endings, HOUR, MINUTE, plannedWait, startScene, withRetryAfter } from "../support/scene.ts";

const NEVER_TRIPS = { failures: 10_000 };

/** A planned wait starts when the result is recorded, which is some time after the attempt began. */
function expectWait(attempt, waitMs) {
  expect(plannedWait(attempt)).toBeWithin(waitMs, waitMs + 25_000);
}

test("Retry-After lengthens a wait when it is valid, up to an hour", async () => {
  await using scene = await startScene();
  const date = new Date(Date.now() + 20 * MINUTE).toUTCString();
  const backoff = 30_000;
  const waits = { 90: 90_000, 1: backoff, "-5": backoff, "12x": backoff, 88888888888: HOUR };
  waits[new Date(0).toUTCString()] = backoff;
  const targets = {};
  for (const header of [...Object.keys(waits), date]) {
    targets[header] = await scene.add({ respond: () => withRetryAfter(500, header), retry: { preset: "siem" } });
  }
  await scene.publish();

  for (const [header, wait] of Object.entries(waits)) expectWait((await targets[header].afterAttempts(1))[0], wait);
  const [dated] = await targets[date].afterAttempts(1);
  expect(Date.parse(dated.next_attempt_at)).toBe(Date.parse(date));
});

test.each([
  [429, 1],
  [503, 1],
  [500, 3],
])("Retry-After on a %i lets %i of three events start", async (status, started) => {
  await using scene = await startScene({ respond: () => withRetryAfter(status, "600") });
  await scene.publish(3);
  await scene.afterAttempts(started);
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(started);

  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(10 * MINUTE);
  expect(endings(await scene.drained())).toEqual({ delivered: 3 });
});

test("waits grow by the multiplier until the attempts are spent", async () => {
  const retry = { max_attempts: 4, backoff_seconds: 100, multiplier: 3, jitter_seconds: 0 };
  await using scene = await startScene({ respond: () => 500, retry });
  await scene.publish();
  for (const [index, wait] of [100_000, 300_000, 900_000].entries()) {
    expectWait((await scene.afterAttempts(index + 1))[index], wait);
    await scene.wb.advanceClock(wait);
  }
  const [{ terminal_reason, attempts }] = await scene.drained();
  expect([terminal_reason, attempts.length, attempts[3].next_attempt_at]).toEqual(["attempt_limit", 4, null]);
});

test("a wait that would pass the deadline fails the delivery, and time spent paused does not count", async () => {
  const retry = { max_attempts: 100, backoff_seconds: 3600 };
  await using scene = await startScene({ respond: () => 500, retry, breaker: NEVER_TRIPS });
  await scene.publish();
  await scene.afterAttempts(1);
  await scene.ws.post(`${scene.path}/pause`);
  await scene.wb.advanceClock(48 * HOUR);
  await scene.ws.post(`${scene.path}/resume`);
  await scene.afterAttempts(2);
  await scene.wb.advanceClock(22.5 * HOUR);
  await scene.afterAttempts(3);
  expect(endings(await scene.deliveries())).toEqual({ pending: 1 });

  await scene.wb.advanceClock(HOUR);
  const [{ terminal_reason, attempts }] = await scene.drained();
  expect([terminal_reason, attempts.length]).toEqual(["retry_deadline", 4]);
});

test.each([
  ["retry_deadline", 25 * HOUR],
  ["payload_expired", 7 * 24 * HOUR],
])("a delivery that is overdue is not sent, and fails as %s", async (reason, lateMs) => {
  await using scene = await startScene({ respond: () => 500, retry: { backoff_seconds: 3600 } });
  await scene.publish();
  await scene.afterAttempts(1);
  await scene.wb.advanceClock(lateMs);
  expect(endings(await scene.drained())).toEqual({ [reason]: 1 });
  expect(scene.receiver.requests).toHaveLength(1);
});

test.each([1, 50])("with every tenth event always refused and batches of %i, only those fail", async (max_events) => {
  const respond = ({ events }) => (events.some(({ payload }) => payload.n % 10 === 0) ? 500 : 200);
  await using scene = await startScene({ respond, batch: { max_events }, retry: { ...AT_ONCE, max_attempts: 3 } });
  await scene.publish(100);

  const deliveries = await scene.drained();
  expect(deliveries.map(({ status }) => status)).toEqual(
    deliveries.map((_, at) => (at % 10 === 9 ? "failed" : "delivered")),
  );
  expect(scene.receiver.accepted).toHaveLength(90);
  const alone = scene.receiver.requests.filter(({ status, events }) => status === 500 && events.length === 1);
  expect(alone).toHaveLength(30);
  const { data: events } = await scene.ws.get("/v1/events?limit=1000");
  expect(events.map(({ type }) => type)).not.toContain("waybill.alert.breaker_opened");
});
