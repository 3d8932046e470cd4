import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { seriesLengthOf } from "../../src/dispatch/series.ts";
import { tokensHeld } from "../../src/queue/token-bucket.ts";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, MINUTE, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const EVENTS = 24;
const numbers = (from) => Array.from({ length: EVENTS - from + 1 }, (_, index) => from + index);
const arrived = ({ receiver }) => receiver.requests.map(({ json }) => json.payload.n);

/** A lane that is known to be quick, with a backlog, whose first request hangs. */
async function startHeld(fields = {}) {
  const scene = await startScene({ respond: hang, retry: AT_ONCE, ...fields });
  await scene.ws.post(`${scene.path}/pause`);
  await scene.publish(EVENTS);
  await scene.wb.sql`update lanes set request_ms = 1`;
  await scene.ws.post(`${scene.path}/resume`);
  await scene.receiver.waitUntil((requests) => requests.length > 0);
  return scene;
}

test.each([
  ["a failure", 500],
  ["a slow answer", 200],
])("%s ends a series, and the rest keep their place and their attempts", async (_, status) => {
  await using scene = await startHeld();
  expect(await scene.started()).toBe(8);
  await scene.ws.post(`${scene.path}/pause`);
  if (status === 200) await until(() => Date.now() - scene.receiver.requests[0].at > 1000);
  scene.receiver.respondWith(() => 200);
  scene.receiver.release(status);
  await until(async () => (await scene.health()).in_flight === 0);
  expect([arrived(scene), await scene.started()]).toEqual([[1], 1]);

  await scene.ws.post(`${scene.path}/resume`);
  const [first, ...rest] = await scene.drained();
  expect(endings([first, ...rest])).toEqual({ delivered: EVENTS });
  expect(arrived(scene).filter((n) => n > 1)).toEqual(numbers(2));
  expect(rest.map(({ attempts }) => attempts.length)).toEqual(rest.map(() => 1));
  expect(scene.receiver.peakConcurrency).toBe(1);
});

test("each request of a series has its own start and duration", async () => {
  await using scene = await startHeld({ respond: () => Bun.sleep(5).then(() => 200) });
  await scene.drained();
  const attempts = await scene.attempts();
  const starts = attempts.map(({ started_at }) => Date.parse(started_at));
  expect(arrived(scene)).toEqual(numbers(1));
  expect(Math.min(...attempts.map(({ elapsed_ms }) => elapsed_ms))).toBeGreaterThanOrEqual(4);
  expect(Math.min(...starts.slice(1).map((start, index) => start - starts[index]))).toBeGreaterThanOrEqual(4);
});

test("when a series' lease runs out, each of its events has an unknown attempt and goes again", async () => {
  await using scene = await startHeld();
  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(MINUTE + 1000);
  const outcomes = (await scene.drained()).map(({ attempts }) => attempts.map(({ outcome }) => outcome).join());
  expect(outcomes).toEqual(numbers(1).map((n) => (n <= 8 ? "unknown,delivered" : "delivered")));
});

test.each([
  ["at the default limits", { limits: {} }],
  ["with a rate limit below 1,000", { limits: { concurrency: 1, rate_per_second: 500 } }],
  ["with one attempt", { retry: { max_attempts: 1 } }],
  ["that is ordered", { ordering: "resource" }],
])("a destination %s gets no series", async (_, fields) => {
  await using scene = await startHeld(fields);
  expect(await scene.started()).toBe(1);
});

test("a full bucket and the requests that wait in series together stay within the burst", () => {
  const limit = fc.record({
    concurrency: fc.integer({ min: 1, max: 16 }),
    rate_per_second: fc.integer({ min: 500, max: 20_000 }),
  });
  const lengths = new Set();
  const staysWithin = (limits, workspace) => {
    const destination = { limits, batch: { max_events: 1 }, retry: {}, ordering: "none" };
    const lane = { destination, workspace: { ...workspace, token_ms: 0 }, token_ms: 0 };
    const length = seriesLengthOf({ ...lane, request_ms: 1, backlog: 1000, failures_in_row: 0 }, MINUTE);
    lengths.add(length);
    for (const { concurrency, rate_per_second } of [limits, workspace]) {
      const atOnce = tokensHeld(0, rate_per_second, MINUTE) + (length - 1) * concurrency;
      expect(atOnce).toBeLessThanOrEqual(rate_per_second / 10);
    }
  };
  fc.assert(fc.property(limit, limit, staysWithin), { seed: 1 });
  expect([Math.min(...lengths), Math.max(...lengths)]).toEqual([1, 8]);
});
