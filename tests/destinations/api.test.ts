import { afterAll, beforeEach, expect, test } from "bun:test";
import { createAuthority } from "../support/certificates.ts";
import { envelopesOf } from "../support/history.ts";
import { startWaybill } from "../support/waybill.ts";

// No worker runs, so nothing here is ever connected to.
const wb = await startWaybill({ env: { WAYBILL_ROLES: "web", WAYBILL_ALLOW_NETWORKS: "" } });
afterAll(wb.dispose);

const HOOK = { url: "https://example.com/hook" };
const pathOf = ({ id }) => `/v1/destinations/${id}`;
const codes = ({ warnings }) => warnings.map(({ code }) => code);
let ws = null;
beforeEach(async () => {
  ws = await wb.createWorkspace();
});

test("a name and a URL are enough", async () => {
  const { secret, warnings, ...created } = await ws.createDestination(HOOK);
  expect(secret).toMatch(/^whsec_[\w+/]{43}=$/);
  expect(warnings).toBeEmpty();
  expect(created).toMatchObject({
    enabled: true,
    event_types: ["*"],
    format: "json",
    retry: { max_attempts: 8, timeout_seconds: 8, backoff_seconds: 5, multiplier: 2, jitter_seconds: 5 },
    limits: { concurrency: 1, rate_per_second: 10 },
    breaker: { failures: 5, pause_seconds: 300 },
    batch: { max_events: 1 },
  });
  expect(await ws.get(pathOf(created))).toEqual(created);
});

test("a change keeps what it leaves out, a preset resets the retry fields, and null clears", async () => {
  const rule = { key: "n", operator: ">", value: 1 };
  const path = pathOf(await ws.createDestination(HOOK, { rule, retry: { preset: "application", multiplier: 3 } }));
  expect(await ws.patch(path, { retry: { backoff_seconds: 0.25 }, limits: { concurrency: 4 } })).toMatchObject({
    rule,
    retry: { preset: "application", max_attempts: 5, multiplier: 3, backoff_seconds: 0.25 },
    limits: { concurrency: 4, rate_per_second: 10 },
  });
  expect(await ws.patch(path, { retry: { preset: "siem", max_attempts: 6 }, rule: null })).toMatchObject({
    rule: null,
    retry: { max_attempts: 6, timeout_seconds: 10, backoff_seconds: 30, multiplier: 1, jitter_seconds: 0 },
  });
});

test("a rule's wide integer keeps its digits", async () => {
  const rule = { key: "n", operator: "==", value: JSON.rawJSON("9007199254740993") };
  expect((await ws.createDestination(HOOK, { rule })).rule.value).toEqual({ $integer: "9007199254740993" });
});

test.each([
  ["url", { url: "http://example.com" }],
  ["url", { url: "https://0x7f.1/" }],
  ["url", { url: "https://us%3Aer:hunter2@example.com" }],
  ["url", { url: "https://user:hunter2%E4@example.com" }],
  ["url", { url: "http://user:hunter2@example.com" }],
  ["auth", { url: "https://user:hunter2@example.com", auth: { type: "bearer", token: "t" } }],
  ["secret", { secret: "hunter2" }],
  ["secret", { secret: "whsec_hunter2hunter2" }],
  ["event_types.0", { event_types: ["Waybill.audit.*"] }],
  ["url", { url: "https://example.com/a\nb" }],
  ["name", { name: "a\0b" }],
  ["event_types", { event_types: [] }],
  ["event_types.0", { event_types: ["order*"] }],
  ["rule.value", { rule: { key: "a", operator: "==", value: null } }],
  ["rule.operator", { rule: { key: "a", operator: "<", value: true } }],
  ["splunk", { splunk: { index: "main" } }],
  ["auth", { auth: "hunter2" }],
  ["auth.token", { auth: { type: "bearer", token: "hunter2\r\nx: y" } }],
  ["auth.name", { auth: { type: "header", name: "Host", value: "hunter2" } }],
  ["auth.name", { auth: { type: "header", name: "Webhook-Signature", value: "hunter2" } }],
  ["retry.timeout_seconds", { retry: { timeout_seconds: 31 } }],
  ["retry.max_attempts", { retry: { max_attempts: 101 } }],
  ["limits.concurrency", { limits: { concurrency: 257 } }],
  ["limits.rate_per_second", { limits: { rate_per_second: 0 } }],
  ["breaker.failures", { breaker: { failures: 10_001 } }],
  ["batch.max_events", { batch: { max_events: 501 } }],
  ["tls.ca_pem", { tls: { ca_pem: "-----BEGIN CERTIFICATE-----\nhunter2\n-----END CERTIFICATE-----" } }],
  ["tls.verify", { tls: { verify: false } }],
])("a bad %s is refused by name, and not repeated", async (field, fields) => {
  const { status, body, text } = await ws.call("POST", "/v1/destinations", { name: "a", ...HOOK, ...fields });
  expect([status, body.errors?.[0].field]).toEqual([400, field]);
  expect(text).not.toContain("hunter2");
});

test("a private key pasted with the certificate is refused, since viewers can read ca_pem", async () => {
  const { key, cert } = createAuthority().issue("collector.test");
  await expect(ws.createDestination(HOOK, { tls: { ca_pem: cert + key } })).rejects.toThrow("no private key");
});

test("credentials are write-only, and viewers and the audit log get only a URL's origin", async () => {
  const auth = { type: "basic", username: "hunter2", password: "hunter2" };
  const path = pathOf(
    await ws.createDestination({ url: "https://example.com/private-path" }, { auth, secret: "hunter2-the-first" }),
  );
  await ws.patch(path, { url: "https://example.com/hook?private-query", secret: "hunter2-the-second" });
  await ws.post(`${path}/rotate-secret`, { secret: "hunter2-the-third" });
  const viewer = wb.client((await ws.post("/v1/api-keys", { name: "reader", role: "viewer" })).key);

  expect(await viewer.get(path)).toMatchObject({ url: "https://example.com", auth: { type: "basic" } });
  const envelopes = await envelopesOf(ws);
  const open = [await viewer.get("/v1/destinations"), await viewer.get("/v1/audit"), envelopes, wb.logs];
  expect(JSON.stringify(open)).not.toMatch(/hunter2|private-/);
  const rows =
    await wb.sql`select encode(sealed_secret || sealed_previous_secret || sealed_auth, 'escape') from destinations`;
  expect(JSON.stringify([await ws.get(path), rows])).not.toContain("hunter2");
});

test("moving to another origin needs auth given or cleared again", async () => {
  const auth = { type: "bearer", token: "t" };
  const path = pathOf(await ws.createDestination(HOOK, { auth }));
  for (const url of ["https://example.org/hook", "https://example.com:8443/hook"]) {
    await expect(ws.patch(path, { url })).rejects.toThrow("auth: must be given again");
  }
  expect((await ws.patch(path, { url: "https://EXAMPLE.com:443/other" })).auth).toEqual({ type: "bearer" });
  expect((await ws.patch(path, { url: "https://example.org", auth })).auth).toEqual({ type: "bearer" });
  expect((await ws.patch(path, { url: "https://example.net", auth: null })).auth).toBeNull();
});

test("every change is audited, and what changes nothing is not", async () => {
  const path = pathOf(await ws.createDestination(HOOK));
  for (const action of ["pause", "pause", "resume", "resume", "test", "rotate-secret", "end-overlap", "end-overlap"]) {
    await ws.post(`${path}/${action}`);
  }
  await ws.patch(path, { name: "receiver", auth: null });
  await ws.patch(path, { name: "renamed" });
  await ws.delete(path);

  const entries = (await ws.get("/v1/audit")).data.filter(({ action }) => action.startsWith("destination.")).reverse();
  expect(entries.map(({ action }) => action.replace("destination.", "")).join(" ")).toBe(
    "created paused resumed tested secret_rotated overlap_ended updated deleted",
  );
  expect(entries[6].details).toMatchObject({
    changed: ["name"],
    before: { name: "receiver" },
    after: { name: "renamed" },
  });
});

test("saving warns of limits that can't be reached or are too low, and of a repeated URL", async () => {
  const profile_id = await ws.createProfile();
  const device = await ws.createDevice({ profile_id, expected_interval_seconds: 1 });
  await ws.createDevice({ profile_id, expected_interval_seconds: 2 });
  const slow = await ws.createDestination(HOOK, { limits: { rate_per_second: 1 } });
  expect(slow.warnings).toMatchObject([{ code: "below_expected_rate", message: expect.stringContaining("1.5") }]);
  expect(codes(await ws.patch(pathOf(slow), { device_id: device.id }))).toBeEmpty();
  expect(codes(await ws.patch(pathOf(slow), { device_id: null, batch: { max_events: 2 } }))).toBeEmpty();

  const twin = await ws.createDestination(HOOK, { limits: { concurrency: 9, rate_per_second: 201 } });
  expect(codes(twin)).toEqual(["above_workspace_limit", "above_workspace_limit", "duplicate_url"]);
});

test("a workspace has at most 100 destinations, listed oldest first, and removing one makes room", async () => {
  const ids = [];
  for (let made = 0; made < 100; made++) ids.push((await ws.createDestination({ url: `${HOOK.url}/${made}` })).id);
  await expect(ws.createDestination(HOOK)).rejects.toThrow("at most 100");
  const first = await ws.get("/v1/destinations");
  const second = await ws.get(`/v1/destinations?cursor=${first.next_cursor}`);
  expect([...first.data, ...second.data].map(({ id }) => id)).toEqual(ids);
  await ws.delete(pathOf({ id: ids[0] }));
  expect((await ws.createDestination(HOOK)).id).toBeString();
});

test("another workspace's destinations and devices are out of reach", async () => {
  const path = pathOf(await ws.createDestination(HOOK));
  const stranger = await wb.createWorkspace();
  for (const method of ["GET", "PATCH", "DELETE"]) expect((await stranger.call(method, path)).status).toBe(404);
  expect((await stranger.call("POST", `${path}/rotate-secret`)).status).toBe(404);
  const device_id = (await ws.createDevice()).id;
  await expect(stranger.createDestination(HOOK, { device_id })).rejects.toThrow(/404.*device_id/);
});
