import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { openScene, sharedWaybill } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { accessibilityFaults, browserPath, launchBrowser, openTab, untilInteractive } from "./browser.ts";
import { addMember } from "./visitor.ts";

const waybill = sharedWaybill();

describe.skipIf(!browserPath)("what the pages claim", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  async function openConsole(scene) {
    const tab = await openTab(browser, waybill.url, { viewport: { width: 1280, height: 900 } });
    const { page } = tab;
    await page.request.post((await addMember(waybill, scene, "admin")).link);
    const dialog = page.locator("dialog[open]");
    return {
      ...tab,
      dialog,
      text: (selector = "main") => page.locator(selector).first().innerText(),
      async open(path, button) {
        await page.goto(path);
        await untilInteractive(page);
        await page.getByRole("link", { name: button }).click();
        await dialog.getByRole("heading").waitFor();
        await untilInteractive(page);
      },
      async confirm(notice) {
        for (const box of await dialog.getByRole("checkbox").all()) await box.check();
        await dialog.locator("button[type=submit]").click();
        await page.getByText(notice).waitFor();
      },
    };
  }

  test("a bulk retry takes the rows that are shown, and a failed replay still says that it arrived", async () => {
    await using scene = await openScene(waybill, { status: 200 });
    await scene.publish();
    const [replayed] = await scene.settled({ status: "delivered" });
    scene.receiver.respondWith(() => 500);
    await scene.recover("replay", [replayed]);
    await scene.settled({ status: "failed" });
    await scene.pause();
    await scene.publishMany(2);
    const cancelled = await scene.settled({ status: "pending" }, 2);
    await scene.recover("cancel", cancelled);
    await using user = await openConsole(scene);

    await user.open("/deliveries?status=cancelled", "Retry eligible matches (cancelled)");
    expect(await user.dialog.innerText()).toContain("It takes cancelled deliveries that match the filters");
    await user.confirm("2 deliveries queued.");
    expect(await scene.settled({ status: "pending" }, 2)).toEqual(cancelled);
    await user.page.goto("/deliveries?status=pending");
    expect(await user.page.getByRole("link", { name: /matches/ }).count()).toBe(0);

    await user.page.goto("/deliveries?status=failed");
    expect(await user.text("tbody tr")).toContain("Arrived");
    await user.page.goto(`/deliveries/${replayed}`);
    expect(await user.text()).toMatch(/It did arrive.*An earlier cycle delivered it/s);
    expect(user.errors).toEqual([]);
  });

  test("the last cycle is announced, and what it loses needs attention until it is dismissed", async () => {
    await using scene = await openScene(waybill, { status: 400 });
    await scene.fail(3);
    for (const attempts of [2, 3]) {
      await scene.sweep();
      await scene.settled({ status: "failed", min_attempts: attempts }, 3);
    }
    await using user = await openConsole(scene);
    const here = `/destinations/${scene.destination.id}`;
    await user.open(here, "Sweep failures");
    expect(await user.dialog.innerText()).toContain("The last manual cycle for 3 deliveries");
    await user.confirm("3 deliveries will be queued.");
    await scene.settled({ failure: "unrecoverable" }, 3);

    await user.open(here, "Dismiss");
    expect([await user.text(".heading .badge"), await user.text("#causes tbody")]).toEqual([
      "Needs attention",
      expect.stringMatching(/Answered 400\s+Unrecoverable\s+3/),
    ]);
    await user.confirm("3 failures dismissed.");
    expect(await user.page.getByRole("link", { name: "Unrecoverable: 0" }).count()).toBe(1);
    expect(user.errors).toEqual([]);
  });

  test("each figure of the overview leads to as many rows, and a flaky receiver is degraded", async () => {
    await using scene = await openScene(waybill, {
      respond: ({ json }) => (json.payload.n % 4 === 3 || json.device_id ? 200 : 500),
      destination: { limits: { concurrency: 1, rate_per_second: 1000 } },
    });
    await (await waybill.udp()).confirm(framesOf((await scene.createDevice()).credential)(0));
    await scene.publishMany(8);
    await scene.settled({ status: "delivered" }, 3);
    await using user = await openConsole(scene);
    const { page } = user;
    for (const [name, rows] of [
      ["Events in: 9", 9],
      ["Delivered: 3", 3],
      ["Dead letters: 6", 6],
      ["Answered 500", 6],
    ]) {
      await page.goto("/");
      await page.getByRole("link", { name, exact: true }).click();
      await page.waitForURL(/\/(events|deliveries)\?/);
      expect([name, await page.locator("tbody tr").count()]).toEqual([name, rows]);
    }
    await page.goto("/destinations");
    expect(await user.text("td.wide .badge")).toBe("Degraded");
    await page.goto("/");
    expect(await accessibilityFaults(page)).toEqual([]);
  });

  test("a sweep under a changed rule gives the true count, and the trace the reason", async () => {
    await using scene = await openScene(waybill);
    const [quoted] = await scene.fail(3, (n) => ({ n: n < 2 ? String(n) : n }));
    await scene.patch(scene.destination.path, { rule: { key: "n", operator: ">=", value: 0 } });
    await using user = await openConsole(scene);
    await user.open("/deliveries", "Sweep all matches");
    expect(await user.text("#dialog-title")).toBe("Sweep 1 failure?");
    await user.confirm("1 delivery will be queued. The rule excludes 2.");
    await scene.settled({ status: "skipped" }, 2);
    await user.page.goto(`/deliveries/${quoted}`);
    expect(await user.text("#rule")).toContain('"n" is the string "0", and the rule needs a number');
  });

  test("the search box answers whether an order arrived, and what is gone keeps its name", async () => {
    await using scene = await openScene(waybill, { status: 200, destination: { name: "Warehouse" } });
    const order = await scene.publish({ note: "fragile" }, { resource: { type: "order", id: "<b>1042" } });
    const device = await scene.createDevice({ name: "Ölkeller" });
    await (await waybill.udp()).confirm(framesOf(device.credential)(0));
    const [, reading] = await scene.settled({ status: "delivered" }, 2);
    await scene.call("DELETE", `/v1/devices/${device.id}`);
    await scene.call("DELETE", scene.destination.path);
    await using user = await openConsole(scene);
    const { page } = user;
    async function find(text, landing) {
      await page.goto("/profiles");
      await page.getByRole("searchbox", { name: "Find by ID or name" }).fill(text);
      await page.keyboard.press("Enter");
      await page.waitForURL(landing);
    }

    await find("<b>1042", /\/search/);
    expect(await user.text("#found-deliveries tbody")).toMatch(/Delivered.*order <b>1042.*Warehouse \(removed\)/s);
    expect(await accessibilityFaults(page)).toEqual([]);
    await find(order.id, `**/events/${order.id}`);
    expect(await user.text("#record")).toMatch(/Published by\s+API key \S/);
    await find(reading, `**/deliveries/${reading}`);
    expect(await user.text(".heading")).toContain("From Ölkeller (deleted) to Warehouse (removed)");
    await find("FRAGILE", /\/search/);
    await page.getByRole("link", { name: "Look for it in payloads" }).click();
    await page.waitForURL(/\/events/);
    expect(await user.text("tbody")).toContain("order <b>1042");

    await page.goto("/deliveries");
    expect(await user.text("[name=destination_id]")).toContain("Warehouse (removed)");
    expect(await user.text("[name=device_id]")).toContain("Ölkeller (deleted)");
    expect(user.errors).toEqual([]);
  });
});
