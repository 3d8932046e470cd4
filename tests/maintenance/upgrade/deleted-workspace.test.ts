import { expect, test } from "bun:test";
import { createWorkspace } from "../../support/client.ts";
import { until } from "../../support/until.ts";
import { clean, keysOf, tablesWithRowsOf } from "../cleaning.ts";
import { startOldInstallation } from "./old-installation.ts";

test("a workspace that is deleted before its history is converted leaves nothing, and harms no other", async () => {
  await using old = await startOldInstallation();
  const doomed = await createWorkspace(old.server.url, { name: "Doomed" });
  const resource = { type: "order", id: "A-1" };
  await doomed.publish({}, { resource });
  const kept = await old.api.publish({}, { resource });
  await old.server.stop();

  const { waybill, api, convert } = await old.upgrade();
  const keys = await keysOf(waybill, doomed);
  const { headers } = await api.call("GET", "/v1/events");
  const { paths } = await api.get("/openapi.json");
  const [documented] = Object.keys(paths["/v1/events"].get.responses[200].headers);
  expect(headers.get(documented)).toBe("0%");
  await waybill.operator.delete(`/v1/workspaces/${doomed.id}`);
  await clean(waybill);
  await convert();

  await until(async () => (await tablesWithRowsOf(waybill, keys)).length === 0);
  expect((await api.get("/v1/events?resource_id=A-1")).data).toMatchObject([{ id: kept.id, resource }]);
}, 120_000);
