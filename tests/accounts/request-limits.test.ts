import { afterAll, expect, test } from "bun:test";
import { clientAddress, networkOf } from "../../src/accounts/client-address.ts";
import { refund, spend, spendForKey } from "../../src/accounts/request-limits.ts";
import { signIn } from "../../src/accounts/sign-in.ts";
import { hang, startReceiver } from "../support/receiver.ts";
import { startWaybill } from "../support/waybill.ts";
import { ADDRESS, addMember, outcome, PASSWORD } from "./people.ts";
import { startUpstash } from "./upstash.ts";

const env = { WAYBILL_API_RATE_PER_SECOND: "5" };
const wb = await startWaybill({ env });
afterAll(wb.dispose);
await wb.sql`create table frozen as select now() as at`;
await wb.sql`create or replace function waybill_now() returns timestamptz language sql as 'select at from frozen'`;
const pass = (ms) => wb.sql`update frozen set at = at + ${ms} * interval '1 millisecond'`;

const hasRedis = Bun.which("redis-server") !== null;
if (!hasRedis) console.warn("Skipping the Upstash tests: redis-server is not installed.");

async function granted(count, call) {
  const results = await Promise.all(Array.from({ length: count }, (_, n) => call(n)));
  return results.filter((result) => result === "accepted" || result.status === 200).length;
}

test("two processes share a key's burst and its refill, and refusals cost nothing", async () => {
  await using second = await startWaybill({ database: wb.database, env });
  const [ws, other] = [await wb.createWorkspace(), await wb.createWorkspace()];
  const read = (n) => (n % 2 ? ws : second.workspace(ws)).call("GET", "/v1/workspace");

  expect(await granted(50, read)).toBe(10);
  const refused = await read(0);
  expect(refused.body).toMatchObject({ status: 429, code: "rate_limited" });
  expect(refused.headers.get("retry-after")).toBe("1");
  expect((await other.call("GET", "/v1/workspace")).status).toBe(200);

  for (const [ms, expected] of [
    [700, 3],
    [150, 1],
    [3_600_000, 10],
  ]) {
    await pass(ms);
    expect(await granted(20, read)).toBe(expected);
  }
});

test("keys that are counted together each have their own limit", async () => {
  const attempts = [3, 10, 25];
  const workspace_id = crypto.randomUUID();
  const counts = attempts.map((count, key) =>
    granted(count, () => outcome(spendForKey(wb.app, { id: `key-${key}`, workspace_id }))),
  );
  expect(await Promise.all(counts)).toEqual([3, 10, 10]);
  expect(await granted(20, () => outcome(spendForKey(wb.app, { id: "key-0", workspace_id })))).toBe(7);
});

test.skipIf(!hasRedis)("with Upstash, processes count there and not in PostgreSQL", async () => {
  await using upstash = await startUpstash();
  await using first = await startWaybill({ env: upstash.env });
  await using second = await startWaybill({ env: upstash.env, database: first.database });
  const guess = (n) => outcome(spend((n % 2 ? first : second).app, "sign_in_pair", "admin@example.com"));

  expect(await granted(50, guess)).toBe(10);
  await refund(first.app, "sign_in_pair", "admin@example.com");
  expect(await granted(5, guess)).toBe(1);

  expect(await upstash.keys()).toEqual([expect.stringMatching(/^waybill:sign_in_pair:[\w-]{43}$/)]);
  expect(await first.count("request_buckets")).toBe(0);
});

test.skipIf(!hasRedis)("with Upstash, sign-in works while 256 webhooks hang", async () => {
  await using upstash = await startUpstash();
  // Lanes that are not quick get only part of the process's concurrency.
  await using server = await startWaybill({ env: { ...upstash.env, WAYBILL_CONCURRENCY: "512" } });
  await using receiver = startReceiver({ respond: hang });
  const limits = { concurrency: 256, rate_per_second: 100_000 };
  const ws = await server.createWorkspace({ limits });
  const { email } = await addMember(server, ws, "owner");
  await ws.createDestination(receiver, { limits, event_types: ["order.paid"], retry: { timeout_seconds: 30 } });
  await ws.post("/v1/events", { events: Array(256).fill({ type: "order.paid", payload: {} }) });
  await receiver.waitFor(256);

  expect(await outcome(signIn(server.app, { email, password: PASSWORD }, ADDRESS))).toBe("accepted");
  // No webhook had to time out first.
  expect((await ws.get("/v1/deliveries?status=delivering&limit=1000")).data).toHaveLength(256);
  expect(receiver.requests).toHaveLength(256);
});

test.skipIf(!hasRedis)("when Upstash stops answering, sign-in is refused and API keys stay limited", async () => {
  await using upstash = await startUpstash();
  await using server = await startWaybill({ env: { ...env, ...upstash.env }, database: wb.database });
  const ws = await server.createWorkspace();
  const { email } = await addMember(server, ws, "owner");

  upstash.stopAnswering();
  const [signingIn, reads] = await Promise.all([
    outcome(signIn(server.app, { email, password: PASSWORD }, ADDRESS)),
    granted(20, () => ws.call("GET", "/v1/workspace")),
  ]);

  expect([signingIn, reads]).toEqual(["unavailable", 10]);
  expect(JSON.stringify(server.logs)).not.toContain(upstash.env.UPSTASH_REDIS_REST_TOKEN);
});

test("a header names the client only when the operator trusts it, and then only by its last entry", () => {
  const peer = { requestIP: () => ({ address: "::ffff:192.0.2.1" }) };
  const addressOf = (clientIpHeader, value) =>
    clientAddress(
      { clientIpHeader },
      new Request("http://localhost/", { headers: { "x-forwarded-for": value } }),
      peer,
    );

  expect(addressOf(undefined, "203.0.113.9")).toBe("192.0.2.1");
  expect(addressOf("X-Forwarded-For", "198.51.100.7, 203.0.113.9")).toBe("203.0.113.9");
  expect(addressOf("X-Forwarded-For", "<b>")).toBe("192.0.2.1");
  expect(networkOf(addressOf("X-Forwarded-For", "2001:DB8:0:1:2:3:4:5"))).toBe("2001:db8:0:1::");
  expect(networkOf(addressOf("X-Forwarded-For", "fe80::1%eth0"))).toBe("fe80::");
});
