import { expect, test } from "bun:test";
import { backlogOf, countReadings, deliveriesOf, everyPage } from "../../support/history.ts";
import { startReceiver } from "../../support/receiver.ts";
import { framesOf } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startWaybill } from "../../support/waybill.ts";

const NO_WORKER = { WAYBILL_ROLES: "gateway,web" };
const NOWHERE = { url: "https://receiver.example/" };
const REFUSE_AT_COMMIT = `
  create function refuse() returns trigger language plpgsql as $$ begin raise 'refused at commit'; end $$;
  create constraint trigger refuse after insert on events initially deferred for each row execute function refuse()`;

async function deviceWithDestination(wb, workspaceFields = {}) {
  const ws = await wb.createWorkspace(workspaceFields);
  await ws.createDestination(NOWHERE);
  const device = await ws.createDevice();
  return { ws, device, frame: framesOf(device.credential) };
}

async function ingested(wb, { ws, device }) {
  const [{ backlog, windows }] = await wb.sql`select (select sum(backlog)::int from lanes) as backlog,
    (select count(*)::int from credentials where highest_sequence >= 0) as windows`;
  const readings = await everyPage(ws, `/v1/devices/${device.id}/readings`);
  const [all, pending] = [await deliveriesOf(ws), await deliveriesOf(ws, { status: "pending" })];
  return [await countReadings(ws), readings.length, all.length, pending.length, backlog, windows];
}

/** Keeps `statement`'s lock until it is disposed of. */
async function holding(wb, statement) {
  const holder = await wb.sql.reserve();
  await holder.unsafe(`begin; ${statement}`);
  const waiter = () =>
    until(
      async () =>
        (
          await wb.sql`select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`
        )[0],
    );
  const release = async () => {
    await holder`rollback`;
    holder.release();
  };
  return { waiter, [Symbol.asyncDispose]: release };
}

test("when the commit fails no receipt leaves, and the same frame succeeds afterwards", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { ws, device, frame } = await deviceWithDestination(wb);
  const udp = await wb.udp();
  await wb.sql.unsafe(REFUSE_AT_COMMIT);
  udp.send(frame(0));
  await until(() => wb.frames("commit_failed"));
  expect(await ingested(wb, { ws, device })).toEqual([0, 0, 0, 0, 0, 0]);

  await wb.sql`drop trigger refuse on events`;
  expect(udp.replies).toEqual([]);
  await udp.confirm(frame(0));
  expect(await ingested(wb, { ws, device })).toEqual([1, 1, 1, 1, 1, 1]);
});

test("a backend killed between two writes leaves no row and no receipt", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { ws, device, frame } = await deviceWithDestination(wb);
  const udp = await wb.udp();
  // The first frame prepares the statements, so that the second stops at a write and not at its description.
  await udp.confirm(frame(0));
  {
    await using _lock = await holding(wb, "lock table postings in share mode");
    udp.send(frame(1));
    // The gateway tries a failed group once more, so that backend is killed too.
    await until(async () => {
      await wb.sql`select pg_terminate_backend(pid) from pg_stat_activity
        where datname = current_database() and wait_event_type = 'Lock'`;
      return wb.frames("commit_failed");
    });
  }
  expect(await ingested(wb, { ws, device })).toEqual([1, 1, 1, 1, 1, 1]);
  expect(udp.replies).toHaveLength(1);
  await udp.confirm(frame(1));
  expect(await ingested(wb, { ws, device })).toEqual([2, 2, 2, 2, 2, 1]);
});

test("a copy that comes during the original's commit is answered only after it", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { ws, frame } = await deviceWithDestination(wb);
  const udp = await wb.udp();
  {
    await using lock = await holding(wb, "lock table postings in share mode");
    udp.send(frame(0));
    await lock.waiter();
    udp.send(frame(0));
    udp.send(Uint8Array.of(0));
    await until(() => wb.frames("malformed"));
    expect(udp.replies).toEqual([]);
  }
  await until(() => udp.replies.length === 2);
  expect(await countReadings(ws)).toBe(1);
});

test("a workspace at its ceiling refuses whole frames, acknowledges duplicates and disturbs no other", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const full = await deviceWithDestination(wb, { limits: { max_pending: 2 } });
  const other = await deviceWithDestination(wb);
  const udp = await wb.udp();
  await udp.confirm(full.frame(0));
  await udp.confirm(other.frame(0));

  const tooMany = full.frame(1, [{ temperature: 1 }, { temperature: 2 }]);
  for (const frame of [tooMany, other.frame(1), full.frame(2), full.frame(3), full.frame(0), other.frame(2)])
    udp.send(frame);
  await until(() => udp.replies.length === 6);
  const acknowledged = [other.frame(1), full.frame(2), full.frame(0), other.frame(2)];
  expect(udp.replies.slice(2).sort()).toEqual(acknowledged.map((frame) => frame.receipt).sort());
  expect((await full.ws.get(`/v1/devices/${full.device.id}`)).last_refusal.reason).toBe("ceiling");

  await wb.operator.patch(`/v1/workspaces/${full.ws.id}`, { limits: { max_pending: 4 } });
  await udp.confirm(tooMany);
  expect([await countReadings(full.ws), await countReadings(other.ws)]).toEqual([4, 3]);
});

test("two gateways given the same frames store each reading once, and both acknowledge", async () => {
  await using first = await startWaybill();
  await using second = await startWaybill({ database: first.database });
  await using receiver = startReceiver();
  const ws = await first.createWorkspace();
  await ws.createDestination(receiver, { batch: { max_events: 100 } });
  const frame = framesOf((await ws.createDevice()).credential);
  const frames = Array.from({ length: 60 }, (_, sequence) => frame(sequence));
  const sockets = [await first.udp(), await second.udp()];
  for (const [index, each] of frames.entries()) {
    for (const udp of sockets) udp.send(each);
    if (index % 5 === 0) await new Promise(setImmediate);
  }
  for (const udp of sockets) {
    await until(() => udp.replies.length === 60);
    expect(udp.replies.toSorted()).toEqual(frames.map((each) => each.receipt));
  }
  expect(await countReadings(ws)).toBe(60);
  await until(async () => (await backlogOf(ws)) === 0);
  expect(receiver.accepted).toHaveLength(60);
});

test("frames that fan out to more than one commit may hold go in the next", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { ws, device, frame } = await deviceWithDestination(wb);
  for (let count = 1; count < 20; count += 1) await ws.createDestination(NOWHERE);
  const udp = await wb.udp();
  for (const sequence of [0, 1, 2]) udp.send(frame(sequence, Array(255).fill({ temperature: 1 })));
  await until(() => udp.replies.length === 3);
  expect(await ingested(wb, { ws, device })).toEqual([765, 765, 15_300, 15_300, 15_300, 1]);
});

test("a workspace whose lock is stuck holds up no other's receipts, webhooks or requests", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver();
  const [stuck, healthy] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const frames = [];
  for (const ws of [stuck, healthy]) {
    await ws.createDestination(receiver);
    frames.push(framesOf((await ws.createDevice()).credential));
  }
  const udp = await wb.udp();
  let renames = [];
  {
    await using lock = await holding(wb, `select from workspace_state where workspace_id = '${stuck.id}' for update`);
    renames = Array.from({ length: 30 }, () => stuck.patch("/v1/workspace", { name: "renamed" }));
    await lock.waiter();
    udp.send(frames[0](0));
    for (const ws of [stuck, healthy]) wb.app.signals.send("deliveries", ws.id);
    await udp.confirm(frames[1](0));
    await healthy.publish();
    await receiver.waitFor(2);
    expect(receiver.accepted.map((event) => event.workspace_id)).toEqual([healthy.id, healthy.id]);
  }
  await Promise.all(renames);
  await receiver.waitFor(3);
  await until(() => udp.replies.includes(frames[0](0).receipt));
});

test("a flood from one workspace sheds its own frames, not another's", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const [loud, quiet] = [await deviceWithDestination(wb), await deviceWithDestination(wb)];
  const udp = await wb.udp();
  await udp.confirm(loud.frame(0));
  await udp.confirm(quiet.frame(0));
  const flood = Array.from({ length: 60 }, (_, index) => loud.frame(index + 1, Array(255).fill({ temperature: 1 })));
  for (const frame of flood) udp.send(frame);
  await udp.confirm(quiet.frame(1));
  expect(await wb.frames("shed")).toBeGreaterThan(0);
});

test("frames that come while their credential is looked up keep their order", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { frame } = await deviceWithDestination(wb);
  const udp = await wb.udp();
  const frames = Array.from({ length: 190 }, (_, sequence) => frame(sequence));
  {
    await using lock = await holding(wb, "lock table slots");
    udp.send(frames[0]);
    await lock.waiter();
    for (const each of [...frames.slice(1, 20), Uint8Array.of(0)]) udp.send(each);
    await until(() => wb.frames("malformed"));
  }
  for (const each of frames.slice(20)) {
    udp.send(each);
    await new Promise(setImmediate);
  }
  await until(async () => (await wb.frames()) === 191);
  expect(await wb.frames("accepted")).toBe(190);
});

test("a commit that fails sends no webhook that it had claimed, and gives its request slot back", async () => {
  await using wb = await startWaybill({ env: { WAYBILL_CONCURRENCY: "1" } });
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace();
  await ws.createDestination(receiver);
  const frame = framesOf((await ws.createDevice()).credential);
  const udp = await wb.udp();
  await wb.sql.unsafe(REFUSE_AT_COMMIT);
  udp.send(frame(0, { temperature: 1 }));
  await until(() => wb.frames("commit_failed"));
  await wb.sql`drop trigger refuse on events`;
  await udp.confirm(frame(1, { temperature: 2 }));
  await until(async () => (await deliveriesOf(ws, { status: "delivered" })).length === 1);
  expect(receiver.accepted.map((event) => event.payload)).toEqual([{ temperature: 2 }]);
});

test("a frame that comes just after a capture starts is captured, however slow its commit", async () => {
  await using wb = await startWaybill({ env: NO_WORKER });
  const { ws, device, frame } = await deviceWithDestination(wb);
  const udp = await wb.udp();
  for (let sequence = 0; sequence < 10; sequence += 1) await udp.confirm(frame(sequence));
  const { started_at } = await ws.post(`/v1/devices/${device.id}/capture`, {});
  {
    await using lock = await holding(wb, "lock table credentials");
    udp.send(frame(10));
    await lock.waiter();
    // The commit has read the clock, and is now held up for longer than the capture has been running.
    const heldUntil = 2 * Date.now() - Date.parse(started_at);
    await until(() => Date.now() > heldUntil);
  }
  await until(() => udp.replies.length === 11);
  expect(await wb.count("captures")).toBe(1);
});
