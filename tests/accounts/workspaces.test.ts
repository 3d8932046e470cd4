import { afterAll, expect, test } from "bun:test";
import { readSession } from "../../src/accounts/sessions.ts";
import { hang, startReceiver } from "../support/receiver.ts";
import { startWaybill } from "../support/waybill.ts";
import { addMember } from "./people.ts";

const wb = await startWaybill();
afterAll(wb.dispose);

test("the operator changes single limits, and the reserve follows the ceiling until it is set", async () => {
  const { id, ...created } = await wb.operator.post("/v1/workspaces", { name: "Plain" });
  const limit = async (limits) => (await wb.operator.patch(`/v1/workspaces/${id}`, { limits })).limits;
  const defaults = { concurrency: 8, rate_per_second: 200, max_pending: 100_000, outage_reserve: 5_000_000 };
  expect(created).toMatchObject({ import_credentials: false, limits: defaults });

  expect(await limit({ max_pending: 10 })).toEqual({ ...defaults, max_pending: 10, outage_reserve: 500 });
  expect(await limit({ outage_reserve: 0 })).toMatchObject({ max_pending: 10, outage_reserve: 0 });
  expect(await limit({ outage_reserve: null })).toMatchObject({ outage_reserve: 500 });
});

test("a workspace's admin sets its name and retention, but not what the operator sets", async () => {
  const ws = await wb.createWorkspace();
  const settings = { name: "Renamed", reading_retention_seconds: 3600 };
  await ws.patch("/v1/workspace", settings);
  expect(await ws.get("/v1/workspace")).toMatchObject(settings);
  for (const body of [{ limits: { max_pending: 1 } }, { import_credentials: true }]) {
    expect((await ws.call("PATCH", "/v1/workspace", body)).status).toBe(400);
  }
});

test("raising a workspace's rate frees its backlog at once", async () => {
  await using receiver = startReceiver();
  const ws = await wb.createWorkspace({ limits: { rate_per_second: 0.001 } });
  await ws.createDestination(receiver);
  await ws.publish();
  await receiver.waitFor(1);
  await ws.publish();

  await wb.operator.patch(`/v1/workspaces/${ws.id}`, { limits: { rate_per_second: 100 } });

  await receiver.waitFor(2);
  expect(receiver.requests).toHaveLength(2);
});

test("a key's new role, and its revocation, hold from the next request in every process", async () => {
  await using second = await startWaybill({ database: wb.database });
  const ws = await wb.createWorkspace();
  const { id, key } = await ws.post("/v1/api-keys", { name: "reader", role: "viewer" });
  const read = async () => (await second.client(key).call("GET", "/v1/audit")).status;

  expect(await read()).toBe(200);
  await ws.patch(`/v1/api-keys/${id}`, { role: "publisher" });
  expect(await read()).toBe(403);
  await ws.delete(`/v1/api-keys/${id}`);
  expect(await read()).toBe(401);
});

test("deleting a workspace ends its keys and memberships at once", async () => {
  const ws = await wb.createWorkspace();
  const owner = await addMember(wb, ws, "owner");
  const path = `/v1/workspaces/${ws.id}`;

  await wb.operator.delete(path);

  expect((await ws.call("GET", "/v1/audit")).status).toBe(401);
  expect(await readSession(wb.app, owner.token)).toMatchObject({ workspaces: [], actor: null });
  for (const method of ["GET", "PATCH", "DELETE"]) expect((await wb.operator.call(method, path)).status).toBe(404);
  expect((await wb.operator.get("/v1/workspaces")).data.map(({ id }) => id)).not.toContain(ws.id);
});

test("an audit entry is also an event, and its action waits neither for the collector nor for the ceiling", async () => {
  await using collector = startReceiver({ respond: hang });
  const ws = await wb.createWorkspace({ limits: { max_pending: 1, outage_reserve: 0 } });
  await ws.createDestination(collector, { event_types: ["waybill.audit.api_key.*"] });

  const first = await ws.post("/v1/api-keys", { name: "first", role: "viewer" });
  await collector.waitFor(1);
  await ws.delete(`/v1/api-keys/${first.id}`);

  const [{ id, created_at, ...entry }] = (await ws.get(`/v1/audit?action=api_key.created&target_id=${first.id}`)).data;
  expect(entry).toMatchObject({ actor: { kind: "api_key", label: "First key" }, details: { name: "first" } });
  expect(collector.requests[0].json).toMatchObject({
    id,
    type: "waybill.audit.api_key.created",
    timestamp: created_at,
    payload: entry,
  });
  collector.release(200);
});

test("paging the audit log while it grows repeats nothing and skips nothing", async () => {
  const ws = await wb.createWorkspace();
  const rename = () => ws.patch("/v1/workspace", { name: "Again" });
  for (let n = 0; n < 7; n += 1) await rename();
  const all = (await ws.get("/v1/audit")).data;

  const seen = [];
  for (let query = ""; query !== null; await rename()) {
    const page = await ws.get(`/v1/audit?limit=3${query}`);
    seen.push(...page.data);
    query = page.next_cursor && `&cursor=${page.next_cursor}`;
  }

  expect(seen).toEqual(all);
  const at = all[4].created_at;
  expect((await ws.get(`/v1/audit?to=${at}`)).data).toEqual(all.filter((entry) => entry.created_at < at));
  expect((await ws.get(`/v1/audit?from=${at}`)).data).toContainEqual(all[4]);
});
