import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { accessibilityFaults, browserPath, launchBrowser, openTab, untilInteractive } from "../console/browser.ts";
import { sharedWaybill } from "../recovery/scene.ts";
import { enter, openCustomer } from "./scene.ts";

const waybill = sharedWaybill({ env: { WAYBILL_PORTAL_NAME: "Acme", WAYBILL_PORTAL_COLOR: "#0b7a5b" } });

/** The product's page, which frames the address in its query. As `localhost` it is another site than 127.0.0.1. */
function startProduct() {
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: ({ url }) =>
      new Response(
        `<link rel="icon" href="data:,"><iframe src="${new URL(url).searchParams.get("src") ?? ""}" width="1200" height="800"></iframe>`,
        {
          headers: { "content-type": "text/html" },
        },
      ),
  });
  return { origin: `http://localhost:${server.port}`, [Symbol.asyncDispose]: () => server.stop(true) };
}

async function click(view, role, name) {
  await untilInteractive(view);
  await view.getByRole(role, { name, exact: true }).first().click();
}

/** What a customer does first. `view` is a page or a frame. */
async function addAndTry(view, scene) {
  await scene.put("/v1/event-types/order.paid", { description: "An order was paid", example: { total: 12 } });
  await view.getByText("Times in Asia/Tokyo").waitFor();
  await click(view, "link", "New destination");
  await view.getByLabel("Name", { exact: true }).fill("Shop");
  await view.getByLabel("URL", { exact: true }).fill(`${scene.receiver.url}/shop`);
  await untilInteractive(view);
  await view.getByLabel("order.paid").check();
  await click(view, "button", "Create the destination");
  const secret = await view.getByRole("group", { name: "Signing secret" }).textContent();
  await click(view, "link", "Open the destination");
  await view.getByText("Latest deliveries").waitFor();
  await click(view, "button", "Pause");
  await view.getByText("Paused. Events queue until you").waitFor();
  await click(view, "link", "Show secret");
  await click(view, "button", "Show the secret");
  expect(await view.getByRole("group", { name: "Signing secret" }).textContent()).toBe(secret);
  await click(view, "link", "Close");
  await click(view, "link", "Send an example");
  await click(view, "button", "Send");
  await view.getByText("The receiver accepted it").waitFor();
  expect(scene.receiver.requests.map(({ path, json }) => [path, json.payload])).toEqual([
    ["/hook/shop", { total: 12 }],
  ]);
  expect((await scene.get("/v1/destinations")).data.at(-1).event_types).toEqual(["order.paid"]);
}

describe.skipIf(!browserPath)("in Chromium", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser([
      "--test-third-party-cookie-phaseout",
      "--host-resolver-rules=MAP localhost 127.0.0.1",
    ]);
  });
  afterAll(() => browser.close());

  test("the portal works as a link, in the product's colour", async () => {
    await using scene = await openCustomer(waybill, { status: 200 });
    await using tab = await openTab(browser, waybill.url, { timezoneId: "Asia/Tokyo" });
    const { page } = tab;
    await page.goto((await enter(waybill, scene)).url, { waitUntil: "commit" });
    await addAndTry(page, scene);
    await click(page, "link", "Destinations");
    const button = page.getByRole("link", { name: "New destination" });
    await button.waitFor();
    await page.waitForLoadState();
    expect(await button.evaluate((each) => getComputedStyle(each).backgroundColor)).toBe("rgb(11, 122, 91)");
    expect(await accessibilityFaults(page)).toEqual([]);
    expect([tab.errors, await tab.context.cookies()]).toEqual([[], []]);
  });

  test("it works in a frame on its origin with third-party cookies blocked, and on no other", async () => {
    await using scene = await openCustomer(waybill, { status: 200 });
    await using product = startProduct();
    await using other = startProduct();
    await using tab = await openTab(browser, waybill.url, { timezoneId: "Asia/Tokyo" });
    const { page } = tab;
    const portal = await enter(waybill, scene, { embed_origin: product.origin });
    await page.goto(`${product.origin}/?src=${portal.url}`);
    const [, frame] = page.frames();
    await addAndTry(frame, scene);
    expect(tab.errors).toEqual([]);
    const kept = await frame.evaluate(`document.cookie = "probe=1; samesite=none; secure"; document.cookie`);
    expect(kept).toBe("");

    await scene.delete(`/v1/portal-sessions/${portal.id}`);
    await click(frame, "link", "Destinations");
    await frame.getByText("This session has ended").waitFor();

    for (const [{ origin }, embed_origin] of [
      [other, product.origin],
      [product, undefined],
    ]) {
      const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
      await page.goto(`${origin}/?src=${(await enter(waybill, scene, { embed_origin })).url}`);
      await refusal;
      expect(page.frames()[1].url()).not.toContain("/portal/");
    }
  });
});
