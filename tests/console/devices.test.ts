import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { refusalOf, sharedWaybill } from "../fleet/support.ts";
import { framesOf } from "../support/udp.ts";
import { accessibilityFaults, browserPath, launchBrowser, openTab, untilInteractive } from "./browser.ts";
import { addMember } from "./visitor.ts";

const waybill = sharedWaybill();

describe.skipIf(!browserPath)("in a browser", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function enter(workspace) {
    const tab = await openTab(browser, waybill.url);
    await tab.page.goto((await addMember(waybill, workspace, "admin")).link);
    await tab.page.getByRole("button", { name: "Sign in" }).click();
    await tab.page.waitForURL("/");
    return tab;
  }

  test("the overview leads to a refused device, whose cause and button go with the rotation that it offers", async () => {
    const ws = await waybill.createWorkspace();
    await ws.createDestination({ url: "http://127.0.0.1:9/" }, { event_types: ["never.sent"] });
    const device = await ws.createDevice({ name: "Freezer", expected_interval_seconds: 60 });
    const [udp, frame] = [await waybill.udp(), framesOf(device.credential)];
    await udp.confirm(frame(100));
    await refusalOf(ws, udp, device, frame(0));
    const { wire_id: wireDeviceId, bootstrap_token: bootstrapToken } = device.credential;
    await waybill.client(null).call("POST", "/api/secure-v2/bootstrap", { wireDeviceId, bootstrapToken });
    await using tab = await enter(ws);
    const { page } = tab;

    await page.locator(".callout", { hasText: "1 device is being refused" }).getByRole("link").click();
    await page.getByRole("row", { name: "Refused" }).getByRole("link", { name: "Freezer" }).click();
    const cause = page.locator(".callout", { hasText: "asked to bootstrap again" });
    await cause.waitFor();
    await untilInteractive(page);
    expect(await accessibilityFaults(page)).toEqual([]);
    await cause.getByRole("link", { name: "Rotate credential" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Rotate" }).click();
    await page.getByRole("dialog").getByRole("link", { name: "Done" }).click();

    await page.locator(".badge", { hasText: "Online" }).waitFor();
    expect(await page.locator("main .callout, #refusal, .checks .bad").count()).toBe(0);
    expect(tab.errors).toEqual([]);
  });

  test("deleting a device names the destinations that depend on it", async () => {
    const ws = await waybill.createWorkspace();
    const [device, other] = [await ws.createDevice(), await ws.createDevice()];
    const add = (name, device_id) => ws.createDestination({ url: "http://127.0.0.1:9/" }, { name, device_id });
    const dependents = [await add("Alarm", device.id), await add("Billing", device.id)];
    await Promise.all([add("All devices", null), add("The other", other.id)]);
    await ws.delete(`/v1/destinations/${(await add("Removed", device.id)).id}`);
    expect((await ws.get(`/v1/devices/${device.id}`)).dependent_destinations).toEqual(
      dependents.map(({ id, name }) => ({ id, name })),
    );
    await using tab = await enter(ws);
    const { page } = tab;

    await page.goto(`/devices/${device.id}`);
    await untilInteractive(page);
    await page.getByRole("link", { name: "Delete" }).click();

    expect(await page.getByRole("dialog").locator(".callout").textContent()).toEndWith(
      "get no new ones: Alarm, Billing.",
    );
  });
});
