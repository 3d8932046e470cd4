import { expect, test } from "bun:test";
import postgres from "postgres";
import { THERMOMETER } from "../support/client.ts";
import { testClusterUrl } from "../support/cluster.ts";
import { createTestDatabase } from "../support/database.ts";
import { startReceiver } from "../support/receiver.ts";
import { startRelay } from "../support/relay.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const renamed = (name) => ({ ...THERMOMETER, fields: [{ ...THERMOMETER.fields[0], name }] });

test("after a failover that loses commits, a process trusts neither its read-ahead nor its slots", async () => {
  await using stack = new AsyncDisposableStack();
  const receiver = stack.use(startReceiver());
  const database = await createTestDatabase();
  stack.defer(database.drop);
  const name = new URL(database.url).pathname.slice(1);
  const cluster = postgres(await testClusterUrl(), { max: 1, onnotice() {} });
  stack.defer(() => cluster.end());

  const first = await startWaybill({ database });
  const workspace = await first.createWorkspace();
  const slow = { event_types: ["order.*"], limits: { rate_per_second: 0.1 } };
  const path = `/v1/destinations/${(await workspace.createDestination(receiver, slow)).id}`;
  const profile = await workspace.post("/v1/profiles", { name: "later" });
  const { id: deviceId, credential } = await workspace.createDevice({ name: "later", profile_id: profile.id });
  await first.dispose();
  await cluster.unsafe(`create database ${name}_replica template ${name}`);

  /** The rate lets the first event go, and the process keeps the others. */
  async function work(server, numbers, field) {
    const api = server.workspace(workspace);
    await api.put(`/v1/profiles/${profile.id}/slots/0`, renamed(field));
    await api.post("/v1/events", { events: numbers.map((n) => ({ type: "order.paid", payload: { n } })) });
    await until(async () => (await api.get("/v1/deliveries?status=delivered")).data.length > 0);
  }
  const relay = await startRelay(database.url);
  const survivor = stack.use(await startWaybill({ database: { url: relay.url } }));
  const udp = await survivor.udp();
  await work(survivor, [1, 2, 3], "lost");
  await udp.confirm(framesOf(credential)(0));

  relay.cut();
  await database.drop();
  await cluster.unsafe(`alter database ${name}_replica rename to ${name}`);
  const other = await startWaybill({ database });
  await work(other, [4, 5, 6], "kept");
  await other.dispose();
  relay.mend();

  await until(() => survivor.logs.some(({ msg }) => msg === "the database was restarted or replaced"));
  const api = survivor.workspace(workspace);
  await api.patch(path, { limits: { rate_per_second: 1000 } });
  await survivor.advanceClock(10_000);
  await until(async () => (await api.get(`${path}/health`)).backlog === 0);
  expect(receiver.accepted.map(({ payload }) => payload.n).filter((n) => n > 3)).toEqual([4, 5, 6]);

  await udp.confirm(framesOf(credential)(1));
  const [{ values }] = (await api.get(`/v1/devices/${deviceId}/readings`)).data;
  expect(Object.keys(values)).toEqual(["kept"]);
});
