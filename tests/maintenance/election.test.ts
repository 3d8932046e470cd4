import { expect, spyOn, test } from "bun:test";
import { CHANNEL } from "../../src/db/signals.ts";
import { openScene } from "../recovery/scene.ts";
import { createTestDatabase } from "../support/database.ts";
import { serveWaybill } from "../support/process.ts";
import { until } from "../support/until.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";

const leads = async ({ app }) => (await app.metrics.leader.get()).values[0].value === 1;
const renewals = async ({ sql }) => Number((await sql`select renewals from leader`)[0]?.renewals ?? -1);

test("one process leads, through jumps of the clock, and hands over when it stops", async () => {
  await using first = await startWaybill();
  await until(() => leads(first));
  await using second = await startWaybill({ database: first.database });
  for (const stepMs of [86_400_000, -86_400_000]) {
    await first.stepClock(stepMs);
    const before = await renewals(first);
    await until(async () => (await renewals(first)) > before + 1);
    expect([await leads(first), await leads(second)]).toEqual([true, false]);
  }
  const released = spyOn(first.app.signals, "send");
  await first.stop();
  expect(released).toHaveBeenCalledWith("election");
  await until(() => leads(second));
});

test("a leader that is killed is replaced, and its successor does the upkeep", async () => {
  const database = await createTestDatabase();
  await using doomed = await serveWaybill({ ...testEnv(database.url), WAYBILL_ROLES: "web" });
  await using other = await startWaybill({ database });
  await until(async () => (await renewals(other)) > 0);
  expect(await leads(other)).toBe(false);
  await using scene = await openScene(other);
  await scene.fail(3);
  scene.repair();
  await doomed.stop("SIGKILL");
  const sweep = await scene.sweep();
  expect(await scene.sweepWhen(sweep.id)).toMatchObject({ queued: 3 });
  expect(await leads(other)).toBe(true);
});

test("a sweep that another process begins is signalled to the leader", async () => {
  await using leader = await startWaybill();
  await until(() => leads(leader));
  await using follower = await startWaybill({ database: leader.database });
  const topics = [];
  await leader.sql.listen(CHANNEL, (payload) => topics.push(...JSON.parse(payload).signals.map(([topic]) => topic)));
  await using scene = await openScene(follower);
  await scene.fail(2);
  scene.repair();
  const sweep = await scene.sweep();
  expect(await scene.sweepWhen(sweep.id)).toMatchObject({ queued: 2 });
  await until(() => topics.includes("sweeps"));
});
