import { expect, test } from "bun:test";
import { endings, HOUR, startScene } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { clean, storedEvents } from "./cleaning.ts";

test("a workspace's shorter term expires and removes its payloads alone, and lengthening it brings none back", async () => {
  await using scene = await startScene({ respond: () => new Response("no", { status: 400 }) });
  const { wb, ws } = scene;
  await wb.operator.patch(`/v1/workspaces/${ws.id}`, { private_networks: true });
  const other = await wb.createWorkspace();
  const paused = await scene.add();
  await ws.post(`${paused.path}/pause`);
  const [[id], kept] = [await scene.publish(), await other.publish()];
  await (await wb.udp()).confirm(framesOf((await ws.createDevice()).credential)(0));
  const [failed] = await scene.drained();

  const terms = { payload_retention_seconds: 3600, reading_retention_seconds: 3600 };
  expect(await ws.patch("/v1/workspace", terms)).toMatchObject(terms);
  const { outbound } = await ws.get(`/v1/deliveries/${failed.id}`);
  expect(Date.parse(outbound.expires_at) - Date.parse(failed.created_at)).toBe(HOUR);
  await clean(wb);
  expect(await wb.count("responses")).toBe(1);
  expect(await storedEvents(wb)).toEqual({ events: 3, records: 1, payloads: 2 });

  await wb.advanceClock(HOUR + 1000);
  expect((await ws.get(`/v1/events/${id}`)).payload_state).toBe("expired");
  await clean(wb);
  expect(endings(await paused.drained())).toEqual({ payload_expired: 1 });
  expect(await storedEvents(wb)).toEqual({ events: 3, records: 0, payloads: 1 });
  expect(await wb.count("responses")).toBe(0);
  expect((await other.get(`/v1/events/${kept.id}`)).payload_state).toBe("available");

  await ws.patch("/v1/workspace", { payload_retention_seconds: null });
  expect(await ws.get(`/v1/deliveries/${failed.id}`)).toMatchObject({
    outbound: { state: "expired" },
    available_actions: [],
  });
  const tooLong = await ws.call("PATCH", "/v1/workspace", { payload_retention_seconds: 604_801 });
  expect(tooLong.body.errors).toEqual([
    { field: "payload_retention_seconds", message: expect.stringContaining("604800") },
  ]);
});
