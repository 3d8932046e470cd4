import { expect, test } from "bun:test";
import { signedIn } from "../console/visitor.ts";
import { sharedWaybill } from "../recovery/scene.ts";

const waybill = sharedWaybill();

/** Two devices by the first key, of which a second key renames one and deletes the other. */
async function history() {
  const ws = await waybill.createWorkspace();
  const second = await ws.post("/v1/api-keys", { name: "Außendienst Ö", role: "admin" });
  const [kept, deleted] = [await ws.createDevice({ name: "Attic" }), await ws.createDevice({ name: "Cellar" })];
  await ws.post(`/v1/devices/${deleted.id}/rotate`, {});
  await waybill.client(second.key).patch(`/v1/devices/${kept.id}`, { name: "Loft" });
  await waybill.client(second.key).delete(`/v1/devices/${deleted.id}`);
  return { ws, second, kept, deleted };
}

test("the log filters by a list of actions, by actor and by short ID", async () => {
  const [{ ws, second, kept }, other] = [await history(), await history()];
  const actions = async (query) => (await ws.get(`/v1/audit?${new URLSearchParams(query)}`)).data.map((e) => e.action);
  const bySecond = ["device.deleted", "device.updated"];

  expect(await actions({ action: "device.deleted, workspace.created" })).toEqual([
    "device.deleted",
    "workspace.created",
  ]);
  expect(await actions({ action: "api_key.*" })).toEqual(["api_key.created", "api_key.created"]);
  expect(await actions({ action: "device" })).toEqual([]);
  for (const actor of ["außendienst ö", second.id, second.id.slice(-8)])
    expect(await actions({ actor })).toEqual(bySecond);
  expect(await actions({ actor_id: second.id })).toEqual(bySecond);
  expect(await actions({ actor: "Operator token" })).toEqual(["api_key.created", "workspace.created"]);
  expect(await actions({ target_id: kept.id.slice(-8).toUpperCase() })).toEqual(["device.updated", "device.created"]);
  expect(await actions({ target_id: other.kept.id.slice(-8) })).toEqual([]);
  expect((await ws.call("GET", "/v1/audit?target_id=Loft")).status).toBe(400);
});

test("the page names each target, deleted ones too, and takes the ID that it shows", async () => {
  const { ws, deleted } = await history();
  const viewer = await signedIn(waybill, ws, "viewer");
  const targetsOf = (page) => page.all("tbody td:last-child .clipped").map((cell) => cell.firstChild.textContent);

  const page = await viewer.get("/settings/audit?action=device.*");
  expect(targetsOf(page)).toEqual(["Cellar", "Loft", "Cellar", "Cellar", "Loft"]);
  expect(page.texts("[name=action] option")).toContain("device.credential_rotated");
  expect(page.texts("[name=actor] option")).toEqual([
    "Any",
    "Außendienst Ö",
    "Command line",
    "First key",
    "Operator token",
    viewer.email,
  ]);

  const [shown] = page.texts("tbody td:last-child code");
  expect(deleted.id).toEndWith(shown);
  const narrowed = await viewer.get(`/settings/audit?target_id=${shown}&action=device.credential_rotated`);
  expect(targetsOf(narrowed)).toEqual(["Cellar"]);
});
