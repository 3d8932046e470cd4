import { expect, test } from "bun:test";
import { sharedWaybill } from "../recovery/scene.ts";
import { startReceiver } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { signedIn } from "./visitor.ts";

const waybill = sharedWaybill();

test("the destination form takes a URL with credentials, and event types as written", async () => {
  await using receiver = startReceiver();
  const workspace = await waybill.createWorkspace();
  const user = await signedIn(waybill, workspace, "owner");
  const url = receiver.url.replace("//", "//hook:hunter2@");
  const page = await user.submit("/destinations/new?kind=device", {
    name: "shop",
    url,
    event_types: "push, orders/*",
  });
  expect(page.html).not.toContain("hunter2");
  expect((await workspace.get("/v1/destinations")).data).toMatchObject([
    { url: receiver.url, auth: { type: "basic" }, event_types: ["push", "orders/*"] },
  ]);
});

test("the pages of a device and its reading show lateness and a wrong clock", async () => {
  const [workspace, udp] = [await waybill.createWorkspace(), await waybill.udp()];
  const user = await signedIn(waybill, workspace, "viewer");
  const fields = [{ name: "at", type: "uint", width: 32 }];
  const definition = { encoding: "bitpacked-v1", fields, time_field: { name: "at", unit: "s" } };
  const device = await workspace.createDevice({ profile_id: await workspace.createProfile(definition) });
  const now = Math.floor(Date.now() / 1000);
  await udp.confirm(framesOf(device.credential, definition)(0, [{ at: now }, { at: now - 3600 }, { at: 7 }]));

  const page = await user.get(`/devices/${device.id}`);
  expect(page.text("#readings").match(/Late/g)).toHaveLength(1);
  expect(page.text(".checks")).toContain("probably never set");
  const late = (await workspace.get(`/v1/devices/${device.id}/readings`)).data.find((reading) => reading.late);
  expect((await user.get(`/events/${late.event_id}`)).text("#reading")).toContain("already sent a newer reading");
});
