import { expect, test } from "bun:test";
import { connect } from "../../src/db/connection.ts";
import { startRelay } from "../support/relay.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

test("a session that falls silent in the middle of a result loses its locks; others are left alone", async () => {
  await using wb = await startWaybill();
  const [blocked, elsewhere] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const relay = await startRelay(wb.database.url);
  const { $client: client } = connect(relay.url);
  const gate = await wb.sql.reserve();
  await gate`select pg_advisory_lock(1)`;

  /** Locks the workspace, and once the gate opens is sent more than the sockets can hold. */
  async function hold({ id }) {
    const session = await client.reserve();
    await session`begin`;
    const [{ pid }] = await session`select pg_backend_pid() as pid from workspace_state
      where workspace_id = ${id} for no key update`;
    session`select repeat('x', 30000000) from pg_advisory_xact_lock_shared(1)`.catch(() => {});
    await until(async () => (await waitOf(pid)) === "advisory");
    return pid;
  }
  const waitOf = async (pid) =>
    (await wb.sql`select wait_event from pg_stat_activity where pid = ${pid}`)[0]?.wait_event;
  const [harmless, culprit] = [await hold(elsewhere), await hold(blocked)];
  relay.stall();
  await gate`select pg_advisory_unlock(1)`;
  gate.release();

  await until(
    async () => (await blocked.call("POST", "/v1/events", { type: "order.paid", payload: {} })).status === 202,
  );
  await until(async () => !(await waitOf(culprit)));
  expect(await waitOf(harmless)).toBe("ClientWrite");
  relay.cut();
  await client.end({ timeout: 0 });
});
