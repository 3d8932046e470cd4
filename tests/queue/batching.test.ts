import { expect, test } from "bun:test";
import { Webhook } from "standardwebhooks";
import { hang } from "../support/receiver.ts";
import { endings, startScene } from "../support/scene.ts";

const sizes = ({ requests }) => requests.map(({ events }) => events.length);

test("a request carries what is due, never waits to fill, and is always a list", async () => {
  await using scene = await startScene({ batch: { max_events: 500 }, respond: hang });
  await scene.publish();
  const [first] = await scene.receiver.waitFor(1);
  expect(first.json).toBeArrayOfSize(1);

  await scene.publish(620);
  scene.receiver.respondWith(() => 200);
  scene.receiver.release();
  const deliveries = await scene.drained();
  expect(sizes(scene.receiver)).toEqual([1, 500, 120]);
  const { body, headers } = scene.receiver.requests[2];
  expect(new Webhook(scene.secret).verify(body, headers)).toHaveLength(120);
  expect(headers).not.toContainKey("x-struct-event-id");
  const { attempts } = await scene.ws.get(`/v1/deliveries/${deliveries.at(-1).id}`);
  expect(attempts).toMatchObject([{ batch_id: headers["webhook-id"], batch_size: 120 }]);
});

test("a failed batch is halved whatever the status, and only a lone event fails", async () => {
  const respond = ({ events }) => (events.some(({ payload }) => payload.n === 1) ? 400 : 200);
  await using scene = await startScene({ batch: { max_events: 8 }, respond, retry: { max_attempts: 1 } });
  await scene.publish(8);
  expect(endings(await scene.drained())).toEqual({ permanent: 1, delivered: 7 });
  expect(sizes(scene.receiver).slice(0, 4)).toEqual([8, 4, 2, 1]);
});

test.each(["json", "cef"])("a %s batch stays within 1 MiB", async (format) => {
  await using scene = await startScene({ batch: { max_events: 100 }, format });
  const events = Array(30).fill({ type: "order.paid", payload: { text: "=".repeat(100_000) } });
  await scene.ws.post("/v1/events", { events });
  expect(endings(await scene.drained())).toEqual({ delivered: 30 });
  const lengths = scene.receiver.requests.map(({ body }) => body.length);
  expect(Math.max(...lengths)).toBeWithin(200_000, 1024 * 1024);
});

test("a batch holds one format", async () => {
  await using scene = await startScene({ batch: { max_events: 10 } });
  await scene.ws.post(`${scene.path}/pause`);
  await scene.publish(2);
  await scene.ws.patch(scene.path, { format: "cloudevents" });
  await scene.publish(3);
  await scene.ws.post(`${scene.path}/resume`);
  await scene.drained();
  const versions = scene.receiver.requests.map(({ events }) => events.map(({ specversion }) => specversion));
  expect(versions).toEqual([Array(2).fill(undefined), Array(3).fill("1.0")]);
});
