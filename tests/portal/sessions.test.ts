import { expect, test } from "bun:test";
import { readPortalSession } from "../../src/accounts/portal/sessions.ts";
import { createDestination } from "../../src/destinations/destinations.ts";
import { signedIn, visitor } from "../console/visitor.ts";
import { sharedWaybill } from "../recovery/scene.ts";
import { enter } from "./scene.ts";

const LOGO = "https://cdn.acme.example/logo.png";
const waybill = sharedWaybill({ env: { WAYBILL_PORTAL_NAME: "Acme", WAYBILL_PORTAL_LOGO_URL: LOGO } });
const statusOf = async (portal) => (await portal.get("/destinations")).status;
const policyOf = async (portal) => (await portal.get("/destinations")).headers.get("content-security-policy");

test("a session opens by its link alone, is listed, and ends when it is revoked", async () => {
  const workspace = await waybill.createWorkspace();
  const [portal, other] = [await enter(waybill, workspace), await enter(waybill, workspace, { actor: "bob" })];
  expect((await portal.get("")).text("h1")).toBe("Destinations");
  expect(portal.cookies.size).toBe(0);
  const listed = async () => (await workspace.get("/v1/portal-sessions")).data.map(({ actor }) => actor).sort();
  expect(await listed()).toEqual(["ann@customer.example", "bob"]);

  await workspace.delete(`/v1/portal-sessions/${portal.id}`);
  const ended = await portal.get("/destinations");
  expect([ended.status, ended.text("h1"), ended.all("a[href], form")]).toEqual([401, "This session has ended", []]);
  expect([await statusOf(other), await listed()]).toEqual([200, ["bob"]]);
  const { data } = await workspace.get("/v1/audit?action=portal_session.*");
  expect(data.map(({ action }) => action.split(".")[1])).toEqual(["revoked", "created", "created"]);
});

test("a session ends with its key, with the key's admin role, and with its workspace", async () => {
  const workspace = await waybill.createWorkspace();
  for (const end of [(path) => workspace.delete(path), (path) => workspace.patch(path, { role: "viewer" })]) {
    const { id, key } = await workspace.post("/v1/api-keys", { name: "backend", role: "admin" });
    const portal = await enter(waybill, waybill.client(key));
    const { actor } = await readPortalSession(waybill.app, portal.base.split("/")[2]);
    await end(`/v1/api-keys/${id}`);
    expect(await statusOf(portal)).toBe(401);
    // A request that was admitted just before is refused under the lock.
    const late = createDestination(waybill.app, actor, { name: "late", url: "https://receiver.example/" });
    expect(await late.catch((error) => error.status)).toBe(401);
  }
  const portal = await enter(waybill, workspace);
  await waybill.operator.delete(`/v1/workspaces/${workspace.id}`);
  expect(await statusOf(portal)).toBe(401);
});

test("a platform key opens a customer's portal, which ends with that key", async () => {
  const { id, key } = await waybill.operator.post("/v1/platform-keys", { name: "backend", role: "admin" });
  const platform = waybill.client(key);
  await platform.put("/v1/workspaces/by-external-id/cus_1", { name: "Customer" });
  const post = async (path, body) => (await platform.call("POST", path, body, { "waybill-workspace": "cus_1" })).body;
  const portal = await enter(waybill, { post });
  expect(await statusOf(portal)).toBe(200);
  await waybill.operator.delete(`/v1/platform-keys/${id}`);
  expect(await statusOf(portal)).toBe(401);
});

test("the workspace that gets everyone's alerts has no portal", async () => {
  const workspace = await waybill.createWorkspace();
  const portal = await enter(waybill, workspace);
  await waybill.operator.patch(`/v1/workspaces/${workspace.id}`, { receives_alerts: true });
  const refused = await workspace.call("POST", "/v1/portal-sessions", { actor: "a", access: "view" });
  expect([refused.status, refused.body.code, await statusOf(portal)]).toEqual([409, "no_portal", 401]);
  await waybill.operator.patch(`/v1/workspaces/${workspace.id}`, { receives_alerts: false });
});

test("only one plain origin may frame it", async () => {
  const workspace = await waybill.createWorkspace();
  expect(await policyOf(await enter(waybill, workspace))).toEndWith("frame-ancestors 'none'");
  const framed = await enter(waybill, workspace, { embed_origin: "https://App.Acme.example:443/" });
  expect(await policyOf(framed)).toEndWith("frame-ancestors https://app.acme.example");
  const bad = ["*", "https://*.acme.example", "https://a.example/app", "https://a.example;x", "https://a b", "null"];
  for (const embed_origin of bad) {
    const { status } = await workspace.call("POST", "/v1/portal-sessions", {
      actor: "a",
      access: "view",
      embed_origin,
    });
    expect([embed_origin, status]).toEqual([embed_origin, 400]);
  }
});

test("a workspace's name, logo and colour replace the installation's, one by one", async () => {
  const workspace = await waybill.createWorkspace();
  const portal = await enter(waybill, workspace);
  const look = async () => {
    const page = await portal.get("/destinations");
    return [page.text("title"), page.all(".brand img")[0].getAttribute("src"), page.html.includes("--solid:#0b7a5b")];
  };
  expect(await look()).toEqual(["Destinations · Acme", LOGO, false]);
  expect(await policyOf(portal)).toContain("img-src 'self' data: https://cdn.acme.example;");

  const admin = await signedIn(waybill, workspace, "admin");
  await admin.submit("/settings/portal", { name: "<b>Shop</b>", color: "#0b7a5b" });
  expect(await look()).toEqual(["Destinations · <b>Shop</b>", LOGO, true]);
  await workspace.patch("/v1/portal-settings", { name: null });
  expect(await look()).toEqual(["Destinations · Acme", LOGO, true]);
  for (const bad of [{ color: "red;}" }, { logo_url: "javascript:1" }, { logo_url: "http://a.example/x.png" }])
    expect((await workspace.call("PATCH", "/v1/portal-settings", bad)).status).toBe(400);
});

test("an admin makes and revokes a link in the console", async () => {
  const admin = await signedIn(waybill, await waybill.createWorkspace(), "admin");
  const path = new URL((await admin.submit("/settings/portal/sessions/new", { actor: "carol" })).text("pre")).pathname;
  expect((await visitor(waybill.url).get(path)).text(".visitor")).toBe("carol");
  const [revoke] = (await admin.get("/settings/portal")).all("form[action$=revoke]");
  await admin.act(revoke.getAttribute("action"));
  expect((await admin.get(path)).status).toBe(401);
});

test("a session lasts an hour, or as long as was asked", async () => {
  const workspace = await waybill.createWorkspace();
  const [usual, short] = [await enter(waybill, workspace), await enter(waybill, workspace, { expires_in_seconds: 60 })];
  await waybill.advanceClock(50 * 60_000);
  expect([await statusOf(usual), await statusOf(short)]).toEqual([200, 401]);
  await waybill.advanceClock(10 * 60_000);
  expect(await statusOf(usual)).toBe(401);
});
