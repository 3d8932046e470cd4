import { expect, test } from "bun:test";
import { endings, startScene } from "../support/scene.ts";
import { closingOnReuse, startRawReceiver } from "./raw-receiver.ts";

/** One failure that counted would fail the event and open the breaker. */
const UNFORGIVING = { retry: { max_attempts: 1, backoff_seconds: 3600 }, breaker: { failures: 1 } };

test.each(["end", "terminate"])("a kept connection's %s on reuse is recorded, and costs nothing", async (how) => {
  using receiver = startRawReceiver(closingOnReuse(how));
  await using scene = await startScene({ url: () => receiver.url, ...UNFORGIVING });
  await scene.publish(3);

  const deliveries = await scene.drained();
  expect(endings(deliveries)).toEqual({ delivered: 3 });
  const repeated = [{ outcome: "retry", error_category: "network", stale_connection: true }, { outcome: "delivered" }];
  expect(deliveries.map(({ attempts }) => attempts)).toMatchObject([[{ outcome: "delivered" }], repeated, repeated]);
  expect(receiver.requests.map(({ connection }) => connection)).toEqual([1, 1, 2, 2, 3]);
  expect((await scene.health()).breaker).toMatchObject({ state: "closed" });
});

test("a test that meets a stale connection succeeds", async () => {
  using receiver = startRawReceiver(closingOnReuse("end"));
  await using scene = await startScene({ url: () => receiver.url, ...UNFORGIVING });
  await scene.publish();
  await scene.drained();
  await scene.ws.post(`${scene.path}/test`);
  expect(endings(await scene.drained())).toEqual({ delivered: 2 });
  expect(receiver.requests).toHaveLength(3);
});
