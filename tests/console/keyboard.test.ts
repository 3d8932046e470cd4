import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { browserPath, launchBrowser, openTab, untilInteractive } from "./browser.ts";
import { addMember } from "./visitor.ts";

describe.skipIf(!browserPath)("by keyboard, and at two widths", () => {
  const waybill = sharedWaybill();
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function open(workspace, path) {
    const tab = await openTab(browser, waybill.url, { viewport: { width: 1280, height: 800 } });
    await tab.page.request.post((await addMember(waybill, workspace, "owner")).link);
    await tab.page.goto(path);
    await untilInteractive(tab.page);
    return tab;
  }

  test("a dialog is ready for typing, and the menu gives the focus back", async () => {
    const workspace = await waybill.createWorkspace();
    await using tab = await open(workspace, "/settings/api-keys");
    const { page } = tab;
    await page.locator(".menu summary").press("Enter");
    for (const key of ["Tab", "Escape"]) await page.keyboard.press(key);
    expect(await page.locator(".menu:not([open]) summary:focus").count()).toBe(1);

    await page.getByRole("link", { name: "New API key" }).press("Enter");
    await page.locator("dialog[open] form").waitFor();
    await untilInteractive(page);
    await page.keyboard.type("Shop");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Your new API key" }).waitFor();
    expect((await workspace.get("/v1/audit?limit=1")).data[0].details).toMatchObject({ name: "Shop" });
  });

  test("ordinary names are whole in the Delivery table, and a phone's audit log names its targets", async () => {
    await using scene = await openScene(waybill, { status: 503, destination: { name: "Warehouse system north" } });
    const { credential } = await scene.createDevice({ name: "vaccine-fridge-2" });
    await (await waybill.udp()).confirm(framesOf(credential)(0));
    await scene.settled({ status: "failed" });
    await using tab = await open(scene, "/deliveries");
    const { page } = tab;
    const cut = (cells) => cells.map((cell) => cell.scrollWidth > cell.clientWidth);
    expect(await page.locator(".clipped").evaluateAll(cut)).toEqual([false, false, false]);

    await page.setViewportSize({ width: 390, height: 800 });
    await page.goto("/settings/audit?action=device.created");
    expect(await page.locator("tbody").innerText()).toContain("vaccine-fridge-2");
  });
});
