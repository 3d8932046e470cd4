import { expect, test } from "bun:test";
import { hang } from "../support/receiver.ts";
import { AT_ONCE, endings, FAST, MINUTE, startScene } from "../support/scene.ts";
import { until } from "../support/until.ts";

const sizes = ({ requests }) => requests.map(({ events }) => events.length);
const FIXED_PAUSE = { first_probe_seconds: 300 };
const QUICK_PROBES = { first_probe_seconds: 0.01 };

test.each([401, 403, 404, 410, 429, 502, 503, 504])(
  "a %i counts once for a batch, and keeps it whole",
  async (status) => {
    const options = {
      batch: { max_events: 20 },
      breaker: FIXED_PAUSE,
      retry: { max_attempts: 1, backoff_seconds: 60 },
    };
    await using scene = await startScene({ respond: () => status, ...options });
    await scene.publish(200);
    await scene.tripped();
    expect(sizes(scene.receiver)).toEqual(Array(5).fill(20));

    scene.receiver.respondWith(() => 200);
    await scene.wb.advanceClock(5 * MINUTE);
    expect(endings(await scene.drained())).toEqual({ delivered: 200 });
    expect(sizes(scene.receiver).slice(5)).toEqual([1, ...Array(9).fill(20), 19]);
  },
);

test("a batch that can't connect backs off as one", async () => {
  const url = () => "https://unknown.test/";
  await using scene = await startScene({ url, batch: { max_events: 20 }, retry: { backoff_seconds: 60 } });
  await scene.publish(20);
  await scene.afterAttempts(20);
  await scene.dispatcherHasLooked();
  const attempts = await scene.attempts();
  expect(attempts).toMatchObject(Array(20).fill({ batch_size: 20, next_attempt_at: attempts[0].next_attempt_at }));
  expect((await scene.health()).breaker).toMatchObject({ failures_in_row: 1, error_category: "dns" });
});

test("each timeout counts and halves the batch, and the size grows back by doubling", async () => {
  const options = { batch: { max_events: 256 }, breaker: FIXED_PAUSE, retry: { timeout_seconds: 0.05 } };
  await using scene = await startScene({ respond: hang, ...options });
  await scene.publish(1000);
  await scene.tripped();
  const [first] = await scene.summaries();
  const { attempts } = await scene.ws.get(`/v1/deliveries/${first.id}`);
  expect(attempts.map(({ batch_size }) => batch_size)).toEqual([256, 128, 64, 32, 16]);

  await scene.ws.patch(scene.path, { retry: { timeout_seconds: 30 } });
  scene.receiver.respondWith(() => 200);
  await scene.wb.advanceClock(5 * MINUTE);
  expect(endings(await scene.drained())).toEqual({ delivered: 1000 });
  const answered = scene.receiver.requests.filter(({ status }) => status === 200);
  expect(sizes({ requests: answered })).toEqual([1, 8, 8, 16, 32, 64, 128, 256, 256, 231]);
});

test.each([413, 502])("a receiver that answers %i to large batches gets everything in smaller ones", async (status) => {
  const respond = ({ events }) => (events.length > 10 ? status : 200);
  const retry = { ...AT_ONCE, max_attempts: 1 };
  await using scene = await startScene({ respond, batch: { max_events: 50 }, breaker: QUICK_PROBES, retry });
  await scene.publish(120);
  expect(endings(await scene.drained())).toEqual({ delivered: 120 });
  // Once a smaller request has succeeded, failures only split, so the breaker needs no second probe.
  const attempts = await scene.attempts();
  expect(attempts.filter(({ probe }) => probe)).toHaveLength(status === 502 ? 1 : 0);
});

test.each([1, 8])("one event that gets its batch a 403 ends up alone, at a concurrency of %i", async (concurrency) => {
  const respond = ({ events }) => (events.some(({ payload }) => payload.n === 7) ? 403 : 200);
  const options = { batch: { max_events: 32 }, limits: { ...FAST, concurrency }, breaker: QUICK_PROBES };
  await using scene = await startScene({ respond, retry: AT_ONCE, ...options });
  await scene.publish(300);
  await until(() => scene.receiver.accepted.length === 299);
  // The bad event may have been the probe, which fails nothing. It fails once the destination has another success.
  await scene.publish();
  expect(endings(await scene.drained())).toEqual({ delivered: 300, permanent: 1 });
});
