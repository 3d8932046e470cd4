import { expect, test } from "bun:test";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { hang } from "../support/receiver.ts";
import { endings, HOUR, MINUTE, startScene, watchDestination } from "../support/scene.ts";
import { startWaybill } from "../support/waybill.ts";

test("pausing lets a started request finish and starts no other", async () => {
  await using scene = await startScene({ respond: hang });
  await scene.publish(2);
  await scene.receiver.waitFor(1);
  expect(await scene.ws.post(`${scene.path}/pause`)).toMatchObject({ paused: true });
  scene.receiver.respondWith(() => 200);
  scene.receiver.release();
  await scene.afterAttempts(1);
  await scene.publish();
  await scene.dispatcherHasLooked();
  expect(await scene.started()).toBe(1);

  expect(await scene.ws.post(`${scene.path}/resume`)).toMatchObject({ paused: false });
  expect(endings(await scene.drained())).toEqual({ delivered: 3 });
});

test("a test goes to its destination alone, once, ahead of the backlog, and its success closes the breaker", async () => {
  await using scene = await startScene({ respond: () => 500, breaker: { failures: 1, first_probe_seconds: 300 } });
  const other = await scene.add({ event_types: ["waybill.test"] });
  await scene.publish(3);
  await scene.tripped();
  await scene.ws.post(`${scene.path}/pause`);
  const failing = await scene.ws.post(`${scene.path}/test`);
  await scene.afterAttempts(2);
  expect((await scene.deliveries()).at(-1)).toMatchObject({ id: failing.delivery_id, status: "failed" });

  scene.receiver.respondWith(() => 200);
  const passing = await scene.ws.post(`${scene.path}/test`);
  await scene.afterAttempts(3);
  expect(scene.receiver.accepted).toMatchObject([{ id: passing.event_id, type: "waybill.test" }]);
  expect(await scene.health()).toMatchObject({ breaker: { state: "closed" }, paused: true, backlog: 3 });
  expect(await other.deliveries()).toBeEmpty();
});

test("disabling fails what is queued and takes nothing new", async () => {
  await using scene = await startScene();
  await scene.ws.post(`${scene.path}/pause`);
  await scene.publish(600);
  await scene.ws.patch(scene.path, { enabled: false });
  await scene.publish();
  expect(endings(await scene.deliveries())).toEqual({ destination_disabled: 600 });
  expect((await scene.ws.call("POST", `${scene.path}/test`)).status).toBe(409);

  await scene.ws.patch(scene.path, { enabled: true });
  await scene.ws.post(`${scene.path}/resume`);
  await scene.publish();
  expect(endings(await scene.drained())).toEqual({ destination_disabled: 600, delivered: 1 });
});

test("a backlog that a crash left behind a disabled destination is failed by the next process", async () => {
  await using scene = await startScene({ env: { WAYBILL_ROLES: "web" } });
  await scene.publish(3);
  await scene.wb.stop();
  await scene.wb.sql`update destinations set enabled = false`;
  await using next = await startWaybill({ database: scene.wb.database });
  expect(endings(await watchDestination(next.workspace(scene.ws), scene.id).drained())).toEqual({
    destination_disabled: 3,
  });
});

test.each([
  ["is answered 200", ({ receiver }) => receiver.release(200), { delivered: 1, destination_removed: 3 }],
  ["is answered 500", ({ receiver }) => receiver.release(500), { destination_removed: 4 }],
  ["outlives its lease", ({ wb }) => wb.advanceClock(2 * MINUTE), { destination_removed: 4 }],
])("removal with three queued and one in flight that %s ends all four", async (_, end, expected) => {
  await using scene = await startScene({ respond: hang });
  await scene.publish(4);
  await scene.receiver.waitFor(1);
  await scene.ws.delete(scene.path);
  await scene.addWorker();
  await end(scene);

  expect(endings(await scene.drained())).toEqual(expected);
  expect(scene.receiver.requests).toHaveLength(1);
  const { data } = await scene.ws.get(`/v1/deliveries?destination_id=${scene.id}`);
  expect(data).toHaveLength(4);
  expect((await scene.ws.get(`/v1/deliveries/${data.at(-1).id}`)).attempts).toHaveLength(1);
  expect((await scene.ws.call("GET", scene.path)).status).toBe(404);
  expect((await scene.ws.call("PATCH", scene.path, { enabled: true })).status).toBe(404);
});

test("secrets overlap in a rotation until the time is up, an admin ends it, or a rotation has no overlap", async () => {
  await using scene = await startScene();
  const secrets = [scene.secret];
  const rotate = async (body) => secrets.push((await scene.ws.post(`${scene.path}/rotate-secret`, body)).secret);

  /** Which of the secrets so far verify the next request, by each signature. */
  async function signers() {
    await scene.publish();
    await scene.drained();
    const { body, headers } = scene.receiver.requests.at(-1);
    const time = new Date(headers["webhook-timestamp"] * 1000);
    const which = (signs) => [...secrets.keys()].filter((at) => signs(secrets[at]));
    return {
      standard: which((secret) =>
        headers["webhook-signature"].split(" ").includes(new Webhook(secret).sign(headers["webhook-id"], time, body)),
      ),
      plain: which((secret) =>
        headers["x-struct-signature"].endsWith(createHmac("sha256", secret).update(body).digest("hex")),
      ),
    };
  }

  await rotate();
  await scene.wb.advanceClock(23 * HOUR);
  expect(await signers()).toEqual({ standard: [0, 1], plain: [0] });
  await expect(rotate()).rejects.toThrow("409");
  await scene.wb.advanceClock(HOUR);
  expect(await signers()).toEqual({ standard: [1], plain: [1] });

  await rotate();
  expect(await scene.ws.post(`${scene.path}/end-overlap`)).toMatchObject({ overlap_until: null });
  expect(await signers()).toEqual({ standard: [2], plain: [2] });

  await rotate();
  await rotate({ overlap_seconds: 0 });
  expect(await signers()).toEqual({ standard: [4], plain: [4] });
});

test("audit events reach a collector that asks for them, and no action waits for it", async () => {
  const auth = { type: "splunk", token: "hec-token" };
  await using scene = await startScene({
    event_types: ["waybill.audit.api_key.*"],
    format: "ocsf",
    auth,
    respond: hang,
  });
  const everything = await scene.add({ event_types: ["*"] });
  const key = await scene.ws.post("/v1/api-keys", { name: "reader", role: "viewer" });
  const [{ json, headers }] = await scene.receiver.waitFor(1);
  await scene.ws.delete(`/v1/api-keys/${key.id}`);

  expect(headers.authorization).toBe("Splunk hec-token");
  expect(json).toMatchObject({ type_uid: 300401, entity: { type: "api_key", uid: key.id } });
  expect(endings(await scene.deliveries())).toEqual({ pending: 2 });
  expect(await everything.deliveries()).toBeEmpty();
});
