import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { apiClient, createWorkspace, workspaceClient } from "../support/client.ts";
import { createTestDatabase } from "../support/database.ts";
import { backlogOf, deliveriesOf } from "../support/history.ts";
import { PROJECT_ROOT, runWaybill, serveWaybill } from "../support/process.ts";
import { hang, startReceiver } from "../support/receiver.ts";
import { startRelay } from "../support/relay.ts";
import { scratchFolder } from "../support/scratch.ts";
import { openUdp } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";
import { createFleet } from "./traffic.ts";

const LAUNCHER = { command: ["node", join(PROJECT_ROOT, "bin/waybill.js")] };

const embeddedEnv = () => ({ ...testEnv(""), WAYBILL_MASTER_KEY: "", WAYBILL_DATA_DIR: scratchFolder() });
const postgresRuns = (env) => existsSync(join(env.WAYBILL_DATA_DIR, "postgres/postmaster.pid"));
/** A server also says that it is not ready when its database is merely slow to answer. */
const untilReady = ({ url }) => until(async () => (await fetch(`${url}/readyz`)).status === 200);

test("after kill -9, serve starts again on the same folder with everything that it had acknowledged", async () => {
  const env = embeddedEnv();
  await using receiver = startReceiver();
  await using first = await serveWaybill(env, LAUNCHER);
  const { workspace, device, frame } = await createFleet(first, receiver);
  const [destination] = (await workspace.get("/v1/destinations")).data;
  await workspace.post(`/v1/destinations/${destination.id}/pause`);
  using udp = await openUdp(first.udpPort);
  for (let sequence = 0; sequence < 20; sequence++) await udp.confirm(frame(sequence));
  const published = await workspace.publish();
  await first.stop("SIGKILL");
  expect(postgresRuns(env)).toBe(true);

  await using second = await serveWaybill(env, LAUNCHER);
  const again = workspaceClient(second.url, workspace.id, workspace.key);
  await udp.confirm(frame(19), second.udpPort);
  expect((await again.get(`/v1/devices/${device.id}/readings`)).data).toHaveLength(20);
  await again.post(`/v1/destinations/${destination.id}/resume`);
  await until(() => receiver.accepted.length >= 21);
  expect(receiver.accepted.map((event) => event.id)).toContain(published.id);
  expect(await second.stop()).toBe(0);
  expect(postgresRuns(env)).toBe(false);
});

test("Ctrl-C to the whole process group lets a started request finish and be recorded", async () => {
  const env = embeddedEnv();
  await using receiver = startReceiver({ respond: hang });
  await using first = await serveWaybill(env, LAUNCHER);
  const { workspace } = await createFleet(first, receiver);
  await workspace.publish();
  await receiver.waitFor(1);
  process.kill(-first.pid, "SIGINT");
  await first.waitForOutput(/stopping/);
  receiver.release(200);
  expect(await first.exited).toBe(0);
  expect(postgresRuns(env)).toBe(false);

  await using second = await serveWaybill(env);
  const { data } = await apiClient(second.url, workspace.key).get("/v1/deliveries");
  expect(data).toMatchObject([{ status: "delivered", attempt_count: 1 }]);
});

test("readiness follows the database, and work goes on when it is back", async () => {
  const database = await createTestDatabase();
  const relay = await startRelay(database.url);
  await using receiver = startReceiver();
  await using server = await serveWaybill(testEnv(relay.url));
  const status = async (path) => (await fetch(server.url + path)).status;
  const { workspace } = await createFleet(server, receiver);
  const publish = () => workspace.call("POST", "/v1/events", { type: "order.paid", payload: {} });
  await untilReady(server);

  relay.cut();
  expect(await status("/readyz")).toBe(503);
  expect(await status("/healthz")).toBe(200);

  relay.mend();
  await untilReady(server);
  await until(async () => (await publish()).status === 202);
  await receiver.waitFor(1);
});

test("a server is not ready while its database is read-only", async () => {
  await using wb = await startWaybill();
  await wb.sql.unsafe(`alter database ${wb.sql.options.database} set default_transaction_read_only = on`);
  const [{ changed }] = await wb.sql`select now()::text as changed`;
  const answer = await until(async () => {
    await wb.sql`select pg_terminate_backend(pid) from pg_stat_activity
      where datname = current_database() and application_name = 'waybill' and backend_start < ${changed}::text::timestamptz`;
    const response = await fetch(`${wb.url}/readyz`);
    return (await response.json()).status === "database_read_only" && response;
  });
  expect(answer.status).toBe(503);
});

test("a rolling restart under load loses nothing, repeats nothing and leaves no attempt unknown", async () => {
  await using observer = await startWaybill({ env: { WAYBILL_ROLES: "web" } });
  const env = { ...testEnv(observer.database.url), WAYBILL_DEVICE_RATE_PER_SECOND: "100000" };
  // Slow answers keep requests in flight at every moment.
  await using receiver = startReceiver({ respond: () => Bun.sleep(40).then(() => 200) });
  const servers = await Promise.all([serveWaybill(env), serveWaybill(env)]);
  const { workspace, frame } = await createFleet(observer, receiver);
  const udp = await observer.udp();

  let sequence = 0;
  let next = frame(sequence);
  let isLast = false;
  const device = setInterval(() => {
    if (!isLast && udp.replies.includes(next.receipt)) next = frame(++sequence);
    udp.send(next, servers[Math.floor(Math.random() * servers.length)].udpPort);
  }, 4);
  try {
    for (const index of [0, 1, 0, 1]) {
      await receiver.waitFor(receiver.requests.length + 40);
      expect(await servers[index].stop()).toBe(0);
      servers[index] = await serveWaybill(env);
    }
    // The device goes on resending: after so many copies, a gateway may ignore any single one.
    isLast = true;
    await until(() => udp.replies.includes(next.receipt));
    await until(async () => (await backlogOf(workspace)) === 0);
  } finally {
    clearInterval(device);
    await Promise.all(servers.map((server) => server.stop()));
  }

  const endings = (await deliveriesOf(workspace)).map(({ status, attempt_count }) => [status, attempt_count]);
  expect(endings).toEqual(Array(sequence + 1).fill(["delivered", 1]));
  expect(new Set(receiver.accepted.map((event) => event.id)).size).toBe(sequence + 1);
  expect(receiver.requests).toHaveLength(sequence + 1);
});

test("what is taken is named: the data folder, the HTTP port, the UDP port", async () => {
  const env = embeddedEnv();
  await using server = await serveWaybill(env);
  const elsewhere = testEnv((await createTestDatabase()).url);
  for (const [conflicting, message] of [
    [env, "Another Waybill is using"],
    [{ ...elsewhere, PORT: new URL(server.url).port }, "PORT"],
    [{ ...elsewhere, WAYBILL_UDP_PORT: String(server.udpPort) }, "WAYBILL_UDP_PORT"],
  ]) {
    await expect(serveWaybill(conflicting)).rejects.toThrow(new RegExp(`code 1:[^]*waybill: .*${message}`));
  }
  expect((await runWaybill(["migrate"], { env })).code).toBe(0);
  await untilReady(server);
});

test("more than 256 requests run at once when WAYBILL_CONCURRENCY allows it", async () => {
  const database = await createTestDatabase();
  await using receiver = startReceiver({ respond: hang });
  await using server = await serveWaybill({ ...testEnv(database.url), WAYBILL_CONCURRENCY: "300" }, LAUNCHER);
  const limits = { concurrency: 140, rate_per_second: 10_000 };
  for (const _workspace of [1, 2]) {
    const workspace = await createWorkspace(server.url, { limits });
    await workspace.createDestination(receiver, { limits, retry: { timeout_seconds: 30 } });
    await workspace.post("/v1/events", { events: Array(140).fill({ type: "order.paid", payload: {} }) });
  }
  await receiver.waitFor(280);
  expect(receiver.peakConcurrency).toBe(280);
  receiver.release(200);
});
