import { expect, test } from "bun:test";
import { AT_ONCE, startScene } from "../support/scene.ts";
import { readsAtStop, withoutAutovacuum } from "../support/table-reads.ts";
import { until } from "../support/until.ts";

const PARKED = 3000;
const OTHERS = 300;

test("other resources don't read a stuck one's line, even by plans that were made while the queue was tiny", async () => {
  await using scene = await startScene({
    ordering: "resource",
    limits: { concurrency: 8, rate_per_second: 100_000 },
    retry: { ...AT_ONCE, backoff_seconds: 3600 },
    respond: ({ json }) => (json.resource.id === "stuck" ? 500 : 200),
  });
  const { wb, ws, receiver } = scene;
  const publish = (count, idOf) =>
    ws.post("/v1/events", {
      events: Array.from({ length: count }, (_, n) => ({
        type: "order.paid",
        payload: {},
        resource: { type: "order", id: idOf(n) },
      })),
    });
  await withoutAutovacuum(wb);
  await wb.sql`vacuum analyze`;
  // A connection keeps a statement's plan from its sixth use on.
  await publish(100, () => "first");
  await until(() => receiver.accepted.length === 100);

  for (let count = 0; count < PARKED; count += 1000) await publish(1000, () => "stuck");
  await publish(OTHERS, (n) => `${n % 3}`);
  await until(() => receiver.accepted.length === 100 + OTHERS);

  const [{ rows }] = await readsAtStop(wb, ["queue"]);
  expect(rows).toBeGreaterThan(0);
  // Reading the line once for each of the others would be 900,000.
  expect(rows).toBeLessThan(15 * (PARKED + OTHERS));
});
