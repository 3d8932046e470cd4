import { expect, test } from "bun:test";
import { join } from "node:path";
import * as fc from "fast-check";
import { openSpoolingDevice } from "waybill/device";
import { generateSecret } from "../../src/protocol/signature.ts";
import { createWorkspace } from "../support/client.ts";
import { createTestDatabase } from "../support/database.ts";
import { serveWaybill, spawnWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { until } from "../support/until.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";
import { startExampleReceiver } from "./example-receiver.ts";
import { startRelay } from "./relay.ts";
import { numbered, provision, range, UNLIMITED_DEVICES } from "./setup.ts";

const CLIENT = join(import.meta.dir, "busy-client.ts");

/** Seeded percentages, 0 to 99. */
async function dice(seed) {
  const rolls = await fc.sample(fc.noBias(fc.nat(99)), { seed, numRuns: 10_007 });
  let at = 0;
  return () => rolls[at++ % rolls.length];
}

test.each([false, true])("clients killed under Node and Bun never reuse a sequence (spool: %p)", async (spooling) => {
  await using waybill = await startWaybill({ env: UNLIMITED_DEVICES });
  const { options, stored } = await provision(waybill);
  using relay = await startRelay(waybill.udpPort);
  const outdir = scratchFolder();
  await Bun.build({ entrypoints: [CLIENT], target: "node", conditions: ["bun"], outdir, naming: "client.mjs" });
  const runtimes = [
    ["node", join(outdir, "client.mjs")],
    [process.execPath, CLIENT],
  ];
  const clientOptions = JSON.stringify({ ...options, gateway: relay.gateway, resendMs: 50, spooling });

  const safe = [];
  for (const run of range(12)) {
    await using client = spawnWaybill([clientOptions, String(run * 1e6)], { command: runtimes[run % 2] });
    const before = relay.frames.length;
    await client.waitUntil(() => client.text.stdout && relay.frames.length > before + run);
    await client.stop("SIGKILL");
    expect(client.text.stderr).toBe("");
    safe.push(...client.text.stdout.trim().split("\n").map(Number));
  }
  const last = await openSpoolingDevice({ ...options, gateway: relay.gateway, resendMs: 50 });
  await last.flush();
  await last.close();

  const numbers = await stored();
  expect(relay.reused()).toEqual([]);
  expect(new Set(numbers).size).toBe(numbers.length);
  expect(new Set(safe).difference(new Set(numbers))).toBeEmpty();
});

test("2,000 spooled readings cross a bad network and a server's death, and are stored once each", async () => {
  const database = await createTestDatabase();
  const env = { ...testEnv(database.url), ...UNLIMITED_DEVICES, WAYBILL_LEASE_SECONDS: "2" };
  const secret = generateSecret();
  await using receiver = await startExampleReceiver(secret);
  await using first = await serveWaybill(env);
  const limits = { concurrency: 8, rate_per_second: 5000 };
  const server = { ...first, createWorkspace: (fields) => createWorkspace(first.url, fields) };
  const { options, workspace } = await provision(server, { limits });
  const retry = { timeout_seconds: 2, backoff_seconds: 0.1, jitter_seconds: 0, max_attempts: 100, multiplier: 1 };
  await workspace.createDestination(receiver, { secret, limits, retry, breaker: { pause_seconds: 0.1 } });

  // In each direction 30% are lost; a fifth of the rest are doubled, and each copy is delayed on its own.
  const roll = await dice(6);
  using relay = await startRelay(first.udpPort, () =>
    roll() < 30 ? [] : range(roll() < 20 ? 2 : 1).map(() => roll() / 10),
  );
  const device = await openSpoolingDevice({ ...options, gateway: relay.gateway, resendMs: 10 });
  for (const reading of numbered(2000)) device.enqueue(reading);

  await until(() => device.pending <= 1000);
  await first.stop("SIGKILL");
  expect(device.pending).toBeGreaterThan(0);
  await using second = await serveWaybill(env);
  relay.gatewayPort = second.udpPort;
  await device.flush();
  await device.close();

  await until(() => receiver.query("SELECT count(*) AS count FROM events")[0].count >= 2000);
  const rows = receiver.query("SELECT envelope ->> '$.payload.n' AS n FROM events ORDER BY n");
  expect(rows.map(({ n }) => n)).toEqual(range(2000));
  expect(receiver.query("SELECT payload FROM latest_state")).toEqual([{ payload: '{"n":1999}' }]);
  expect([device.setAside, relay.reused()]).toEqual([[], []]);
  // About half of all round trips fail, so the frames must have been transmitted far more than once each.
  expect(relay.frames.length).toBeGreaterThan(3000);
  await second.stop();
  await database.drop();
});
