// Measures the conversion of finished history: bun test ./tests/maintenance/upgrade/speed.check.ts

import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { framesOf, openUdp } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startOldInstallation } from "./old-installation.ts";

const DEVICES = 20;
const FRAMES = 100;
const READINGS_A_FRAME = 50;
const READINGS = DEVICES * FRAMES * READINGS_A_FRAME;

/** Of this process and of the database's sessions. Unlike the time that passes, it leaves out other load. Linux only. */
async function processorMicroseconds(sql) {
  const sessions =
    await sql`select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'`;
  const nanoseconds = sessions.map(({ pid }) => Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10));
  const { user, system } = process.cpuUsage();
  return { waybill: user + system, database: nanoseconds.reduce((sum, each) => sum + each, 0) / 1000 };
}

test("converting delivered readings", async () => {
  await using old = await startOldInstallation({ limits: { max_pending: 2 * READINGS } });
  using udp = await openUdp(old.server.udpPort);
  await old.destination("batches", () => 200, { batch: { max_events: 500 } });
  const senders = Array.from({ length: DEVICES }, async () => {
    const frame = framesOf((await old.api.createDevice()).credential);
    for (let sequence = 0; sequence < FRAMES; sequence++) {
      await udp.confirm(frame(sequence, Array(READINGS_A_FRAME).fill({ temperature: 4 })));
    }
  });
  await Promise.all(senders);
  await until(async () => (await old.api.get("/v1/overview")).backlog.total === 0, 300_000);
  await old.server.stop();
  await old.sql`analyze`;

  const now = await old.upgrade();
  const before = await processorMicroseconds(old.sql);
  const startMs = performance.now();
  await now.convert();
  const perSecond = Math.round((1000 * READINGS) / (performance.now() - startMs));
  console.log(`${perSecond} readings a second, at a load average of ${loadavg()[0].toFixed(1)}`);
  const after = await processorMicroseconds(old.sql);
  for (const name in after)
    console.log(`${((after[name] - before[name]) / READINGS).toFixed(1)} µs a reading in ${name}`);
  expect(await now.waybill.count("events")).toBeGreaterThanOrEqual(READINGS);
}, 600_000);
