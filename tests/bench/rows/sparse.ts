import { createWorkspace } from "../../support/client.ts";
import { addDestination, adminOf, once, range, WIDE_OPEN } from "../fixtures.ts";
import { idOf, indexSpan } from "../history.ts";
import { arrivalOf, compare, verifyReceived } from "../measure.ts";
import { scaled } from "../options.ts";
import { atMost, compared, millis } from "../report.ts";
import { openStage, receiver } from "../stage.ts";
import { clockMs } from "../system.ts";

const ONE_IN = scaled(100_000);
const LIMITS = { concurrency: 1, rate_per_second: WIDE_OPEN.rate_per_second };

/** Events that lane 0 has delivered, written by SQL after the workspace's last. */
async function addOthers(sql, workspaceId, count) {
  const [{ number, until }] = await sql`update workspace_state set next_position = next_position + ${count}
    where workspace_id = ${workspaceId} returning number, next_position::float8 as until`;
  const from = until - count;
  await sql.unsafe(`insert into events (position, workspace, envelope_bytes, protocol, id, lanes, mac, type)
    select position, ${number}, 450, 1, ${idOf(Date.now(), `position - ${from}`)}, '\\x01', decode(repeat('00', 16), 'hex'), 'order.paid'
    from generate_series(${from}, ${until - 1}) as position`);
  await indexSpan(sql, number, { from, until }, [0]);
}

/** A paused destination for which this many events wait, each followed by the others' share of the log. */
const sparseBacklog = once(async (waiting) => {
  await using stage = await openStage();
  const server = await stage.serve({ roles: "web", profiled: false });
  const admin = await createWorkspace(server.url, { limits: WIDE_OPEN });
  await addDestination(admin, "healthy", { event_types: ["order.paid"], limits: LIMITS });
  const sparse = await addDestination(admin, "healthy", { event_types: ["order.lost"], limits: LIMITS });
  await admin.post(`/v1/destinations/${sparse.id}/pause`, {});
  for (const number of range(waiting)) {
    await admin.publish({ number }, { type: "order.lost" });
    await addOthers(stage.sql, admin.id, ONE_IN - 1);
  }
  return await stage.keep({ id: admin.id, key: admin.key, sparseId: sparse.id });
});

async function msForEach(waiting) {
  const fixture = await sparseBacklog(waiting);
  await using stage = await openStage(fixture);
  const admin = adminOf(await stage.serve(), fixture);
  const warmUp = 20;
  for (const index of range(warmUp)) await admin.publish({ number: waiting + index });
  await arrivalOf(warmUp);
  const startMs = clockMs();
  await admin.post(`/v1/destinations/${fixture.sparseId}/resume`, {});
  await verifyReceived(warmUp + waiting);
  const elapsedMs = Math.max(...(await receiver.call("arrivedAt", 0, waiting))) - startMs;
  console.log(`  ${waiting} events among ${waiting * ONE_IN}: ${millis(elapsedMs)}`);
  return elapsedMs / waiting;
}

export async function sparse() {
  const result = await compare(
    () => msForEach(20),
    () => msForEach(2),
  );
  const work = "Each event of a lane that takes one in 100,000, resumed after 2,000,000, against after 200,000";
  return [compared(work, result, millis, atMost(2))];
}
