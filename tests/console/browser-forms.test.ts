import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { utimes } from "node:fs/promises";
import { join } from "node:path";
import { createResetLink } from "../../src/accounts/password-changes.ts";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { scratchFolder } from "../support/scratch.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { browserPath, launchBrowser, openTab, untilInteractive } from "./browser.ts";
import { PASSWORD, signedIn } from "./visitor.ts";

const LATENCY_MS = 250;

describe.skipIf(!browserPath)("in Chromium, with 250 ms of latency", () => {
  const waybill = sharedWaybill();
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  /** Signed in to the workspace, if one is given. */
  async function open(workspace, path, options = {}) {
    const tab = await openTab(browser, waybill.url, options);
    if (workspace) {
      const value = (await signedIn(waybill, workspace)).cookies.get("waybill_session");
      await tab.context.addCookies([{ name: "waybill_session", value, url: waybill.url }]);
    }
    await tab.page.goto(path);
    await untilInteractive(tab.page);
    const network = await tab.context.newCDPSession(tab.page);
    await network.send("Network.enable");
    const conditions = { offline: false, latency: LATENCY_MS, downloadThroughput: -1, uploadThroughput: -1 };
    await network.send("Network.emulateNetworkConditions", conditions);
    return tab;
  }

  const button = (page, name) => page.getByRole("button", { name, exact: true });
  const named = async (workspace, list, name) => (await workspace.get(list)).data.filter((each) => each.name === name);

  /** The second click is the page's own, since the driver would wait for the first one's navigation to end. */
  async function clickTwice(page, name) {
    await button(page, name).evaluate((target, gapMs) => {
      target.click();
      setTimeout(() => target.click(), gapMs);
    }, LATENCY_MS / 2);
  }

  test("a double click makes one device, and the credential that is shown works", async () => {
    const workspace = await waybill.createWorkspace();
    await workspace.createProfile();
    await using tab = await open(workspace, "/devices/new");
    const { page } = tab;
    await page.getByLabel("Name", { exact: true }).fill("Shed");
    await clickTwice(page, "Create the device");
    const command = await page.getByRole("group", { name: "Command" }).textContent();
    const [, wire_id, root_secret] = command.match(/--credential (\d+):(\w+):/);
    await (await waybill.udp()).confirm(framesOf({ wire_id: Number(wire_id), root_secret })(0));
    expect(await named(workspace, "/v1/devices", "Shed")).toHaveLength(1);

    // Leaving by anything but the page's own buttons asks first.
    await untilInteractive(page);
    const [question] = await Promise.all([
      page.waitForEvent("dialog").then((dialog) => dialog.dismiss().then(() => dialog.type())),
      page.getByRole("link", { name: "Overview" }).click({ noWaitAfter: true }),
    ]);
    expect(question).toBe("beforeunload");
    await page.getByRole("link", { name: "Open the device" }).click();
    await page.getByRole("heading", { name: "Shed", exact: true }).waitFor();
    expect(tab.errors).toEqual([]);
  });

  test("a double click on a reset link's button signs in", async () => {
    const { email } = await signedIn(waybill, await waybill.createWorkspace());
    await using tab = await open(null, await createResetLink(waybill.app, email));
    await tab.page.getByLabel("New password").fill(PASSWORD);
    await clickTwice(tab.page, "Sign in");
    await tab.page.getByRole("heading", { name: "Overview" }).waitFor();
    expect(tab.errors).toEqual([]);
  });

  test("a button on a page that refreshes acts once for each showing of the page", async () => {
    await using scene = await openScene(waybill, { status: 200 });
    await using tab = await open(scene, `/destinations/${scene.destination.id}`);
    const { page } = tab;
    const sentId = () => button(page, "Send a test").evaluate(({ form }) => new FormData(form).get("form_id"));
    const before = await sentId();
    await page.evaluate(() => new Promise((resolve) => document.addEventListener("htmx:after:swap", () => resolve())));
    expect(await sentId()).toBe(before);
    for (const tests of [1, 2]) {
      await clickTwice(page, "Send a test");
      await page.getByRole("heading", { name: "waybill.test" }).waitFor();
      expect(await scene.search({ event_type: "waybill.test" })).toHaveLength(tests);
      await page.goBack();
      await untilInteractive(page);
    }
  });

  test("Escape loses no key, on its way or shown, and the list behind it is renewed", async () => {
    const workspace = await waybill.createWorkspace();
    await using tab = await open(workspace, "/settings/api-keys");
    const { page } = tab;
    await page.getByRole("link", { name: "New API key" }).click();
    await page.getByLabel("Name", { exact: true }).fill("Shop");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Escape");
    const key = page.getByRole("group", { name: "API key" });
    await key.waitFor();
    for (const _ of [1, 2, 3]) await page.keyboard.press("Escape");
    const done = page.getByRole("link", { name: "Done" });
    await done.dispatchEvent("click", { detail: 2 });
    await waybill.client(await key.textContent()).post("/v1/events", { type: "order.paid", payload: {} });
    expect(await key.isVisible()).toBe(true);
    await done.click();
    await page.getByRole("cell", { name: "Shop" }).waitFor();
    expect(tab.errors).toEqual([]);
  });

  test("switching the encoding and back keeps each field's options", async () => {
    const workspace = await waybill.createWorkspace();
    await using tab = await open(workspace, "/profiles/new");
    const { page } = tab;
    const step = page.getByLabel("Step");
    await step.fill("0.5");
    await page.getByLabel("Encoding").selectOption("legacy-le-v1");
    await step.waitFor({ state: "detached" });
    await page.getByText("temperature, Type: is not in this encoding").waitFor();
    await page.getByLabel("Encoding").selectOption("bitpacked-v1");
    await step.waitFor();
    await clickTwice(page, "Create the profile");
    await page.getByText("Profile created").waitFor();
    expect((await workspace.get("/v1/profiles")).data.map(({ slots }) => slots[0].fields)).toMatchObject([
      [{ min: -40, max: 85, precision: 0.5 }, { width: 7, max: 100 }, { type: "boolean" }],
    ]);
  });

  test("a file that was saved again is asked for again", async () => {
    const workspace = await waybill.createWorkspace();
    await workspace.createDevice({ name: "Shed" });
    await using tab = await open(workspace, "/devices/import");
    const { page } = tab;
    const path = join(scratchFolder(), "fleet.csv");
    await Bun.write(path, "name\nShed\n");
    await utimes(path, 1e9, 1e9);
    await page.getByLabel("CSV file").setInputFiles(path);
    await button(page, "Preview").click();
    await page.getByText("Has this file been imported before?").waitFor();

    await Bun.write(path, "name\nBarn\nYard\n");
    await button(page, "Preview").click();
    await page.locator("#outcome").getByText("saved or moved since you chose it").waitFor();
    expect(await page.locator(".connection").textContent()).toBe("");
    await page.getByLabel("CSV file").setInputFiles(path);
    await button(page, "Preview").click();
    await clickTwice(page, "Import 2 devices");
    await page.getByText("2 devices imported.").waitFor();
    expect(await named(workspace, "/v1/devices", "Barn")).toHaveLength(1);
  });

  test("a chart's time axis has dates, and stays near a lone reading", async () => {
    const workspace = await waybill.createWorkspace();
    const definition = {
      encoding: "bitpacked-v1",
      fields: [
        { name: "at", type: "uint", width: 32 },
        { name: "level", type: "float32" },
      ],
      time_field: { name: "at", unit: "s" },
    };
    const { id, credential } = await workspace.createDevice({ profile_id: await workspace.createProfile(definition) });
    const [udp, frame] = [await waybill.udp(), framesOf(credential, definition)];
    const noon = (Math.floor(Date.now() / 86_400_000) - 1) * 86_400 + 43_200;
    const dayOf = (seconds) =>
      new Date(seconds * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });
    await using tab = await open(workspace, "/devices", { timezoneId: "UTC" });
    const { page } = tab;
    await page.addInitScript(() => {
      globalThis.drawn = [];
      CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);
    });
    async function labels() {
      await page.goto(`/devices/${id}?range=week`);
      return until(() => page.evaluate(() => drawn.length > 0 && drawn));
    }

    await udp.confirm(frame(0, { at: noon, level: 1.1 }));
    expect(await labels()).toEqual(expect.arrayContaining(["12:00", dayOf(noon), "1.1"]));
    await udp.confirm(
      frame(
        1,
        [1, 2].map((n) => ({ at: noon - 2 * 86_400 + n, level: n })),
      ),
    );
    expect(await labels()).toEqual(expect.arrayContaining(["00:00", dayOf(noon - 86_400), dayOf(noon)]));
    const colours = await page
      .locator(".u-marker")
      .evaluateAll((markers) => markers.map(({ style }) => style.background));
    expect(new Set(colours.filter(Boolean)).size).toBe(3);
  });

  test("long names leave the Delivery table's last column in view at 1280 pixels", async () => {
    const name = "Warehouse management system of the northern distribution centre";
    await using scene = await openScene(waybill, { destination: { name } });
    await (await waybill.udp()).confirm(framesOf((await scene.createDevice({ name })).credential)(0));
    await scene.publish({}, { type: "warehouse.inventory.stock_level.reconciliation.completed" });
    await scene.settled({ status: "failed" }, 2);
    await using tab = await open(scene, "/deliveries", { viewport: { width: 1280, height: 720 } });
    expect(await tab.page.locator(".table").evaluate((table) => table.scrollWidth - table.clientWidth)).toBe(0);
  });
});
