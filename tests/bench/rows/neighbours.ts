import { equal } from "node:assert/strict";
import { createWorkspace } from "../../support/client.ts";
import { until } from "../../support/until.ts";
import { addDestination, adminOf, DEVICES, fleet, publishNumbered, range, WIDE_OPEN } from "../fixtures.ts";
import { compare } from "../measure.ts";
import { scaled } from "../options.ts";
import { atLeast, compared, perSecond } from "../report.ts";
import { openStage, receiver } from "../stage.ts";
import { flowRate } from "./end-to-end.ts";

const IDLE = scaled(10_000);
const STUCK = scaled(100_000);
/** A workspace has room for 100 destinations. */
const IDLE_A_WORKSPACE = 96;
const TROUBLED_OTHERS = 4;

/** A paused, a failing and a hanging destination, which share this many deliveries. */
async function addTrouble(admin, deliveries) {
  const fields = { event_types: ["order.paid"], retry: { max_attempts: 100 } };
  const paused = await addDestination(admin, "failing", fields);
  await admin.post(`/v1/destinations/${paused.id}/pause`, {});
  await addDestination(admin, "failing", { ...fields, breaker: { failures: 1, pause_seconds: 3600 } });
  await addDestination(admin, "hanging", {
    ...fields,
    limits: { concurrency: 4, rate_per_second: 1000 },
    retry: { max_attempts: 100, timeout_seconds: 2 },
    breaker: { failures: 10_000 },
  });
  await publishNumbered(admin, Math.ceil(deliveries / 3));
}

/** One is made through the API and copied, since ten thousand calls would take minutes. */
async function addIdle(sql, admin) {
  const { id } = await addDestination(admin, "failing", { event_types: ["order.refunded"] });
  await sql`
    with copies as (
      insert into destinations
      select (jsonb_populate_record(d, jsonb_build_object('id', md5(d.id::text || n)))).*
      from destinations d, generate_series(2, ${IDLE_A_WORKSPACE}) n where d.id = ${id}
      returning workspace_id, id)
    insert into lanes (workspace_id, destination_id) select * from copies`;
  await sql`update workspace_state set routing_version = gen_random_uuid() where workspace_id = ${admin.id}`;
}

async function crowd(fixture) {
  await using stage = await openStage(fixture);
  const server = await stage.serve({ profiled: false });
  const admins = [adminOf(server, fixture.workspaces[0])];
  while (admins.length * IDLE_A_WORKSPACE < IDLE) admins.push(await createWorkspace(server.url, { limits: WIDE_OPEN }));
  await addTrouble(admins[0], STUCK / 2);
  for (const other of range(TROUBLED_OTHERS)) await addTrouble(admins[1 + other], STUCK / 2 / TROUBLED_OTHERS);
  for (const admin of admins) await addIdle(stage.sql, admin);
  await until(async () => (await stage.count("lanes where breaker_until_ms is not null")) === 1 + TROUBLED_OTHERS);
  await until(async () => (await receiver.call("counts")).hanging > 0);
  equal(await stage.count(`(select from queue limit ${STUCK}) as stuck`), STUCK);
  return await stage.keep();
}

export async function neighbours() {
  const alone = await fleet(1, DEVICES);
  const crowded = await crowd(alone);
  const result = await compare(
    () => flowRate("crowded", crowded),
    () => flowRate("alone", alone),
  );
  return [compared("A healthy destination among idle and stuck ones, against alone", result, perSecond, atLeast(0.8))];
}
