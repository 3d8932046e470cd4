import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { sharedWaybill } from "../recovery/scene.ts";
import { accessibilityFaults, browserPath, launchBrowser, openTab, untilInteractive } from "./browser.ts";
import { addMember, PASSWORD, signedIn, visitor } from "./visitor.ts";

const waybill = sharedWaybill();

const invitationBy = async (owner, email, role = "admin") =>
  new URL((await owner.submit("/settings/members/invite", { email, role })).text("pre")).pathname;

test("an invitation's page is the same whether or not the address is in use", async () => {
  const inUse = (await addMember(waybill, await waybill.createWorkspace(), "admin")).email;
  const owner = await signedIn(waybill, await waybill.createWorkspace());
  const pages = [];
  for (const email of [inUse, "unused@example.com"]) {
    const { html } = await visitor(waybill.url).get(await invitationBy(owner, email));
    pages.push(html.replaceAll(email, "EMAIL").replace(/[\da-f]{32,}/g, "RANDOM"));
  }
  expect(pages[0]).toBe(pages[1]);
});

describe.skipIf(!browserPath)("in a browser", () => {
  let browser = null;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

  async function signIn(page, email) {
    await page.goto("/login");
    await page.getByLabel("Email").fill(email);
    await page.getByLabel("Password").fill(PASSWORD);
    await press(page, "Sign in");
    await page.waitForURL("/");
  }

  async function openDialog(page, path, link, row = undefined) {
    await page.goto(path);
    await untilInteractive(page);
    await (row ? page.getByRole("row", { name: row }) : page).getByRole("link", { name: link, exact: true }).click();
    const dialog = page.getByRole("dialog");
    await dialog.waitFor();
    return dialog;
  }

  test("the real holder of an address joins with a password of their own, and adds a second workspace to it", async () => {
    const owners = [];
    for (const name of ["Impostors", "Bakery", "Cannery"]) {
      owners.push(await signedIn(waybill, await waybill.createWorkspace({ name })));
    }
    const email = "dana@b.example";
    await visitor(waybill.url).submit(await invitationBy(owners[0], email), { password: "the inviter's choice" });
    await using tab = await openTab(browser, waybill.url);
    const { page } = tab;
    const join = async (password) => {
      await page.getByLabel("Password", { exact: true }).fill(password);
      await press(page, "Join the workspace");
    };

    await page.goto(await invitationBy(owners[1], email));
    expect(await accessibilityFaults(page)).toEqual([]);
    await join(PASSWORD);
    await page.waitForURL("/");

    await page.goto(await invitationBy(owners[2], email));
    await page.getByLabel("I already sign in here").check();
    await join("a typing error");
    await page.getByRole("alert").getByText("password is wrong").waitFor();
    await join(PASSWORD);
    await page.waitForURL("/");
    expect(await page.locator(".menu button[name=id]").allTextContents()).toEqual(["Bakery", "Cannery"]);
  });

  test("an operator hands a workspace over without keeping its first key, and can still delete it", async () => {
    const operator = await addMember(waybill, await waybill.createWorkspace({ name: "Own" }), "owner", {
      operator: true,
    });
    await using tab = await openTab(browser, waybill.url);
    const { page } = tab;
    await signIn(page, operator.email);
    let dialog = await openDialog(page, "/settings/workspaces", "New workspace");
    await dialog.getByLabel("Name").fill("Customer");
    await press(dialog, "Create the workspace");
    const firstKey = waybill.client(await dialog.locator("pre").textContent());
    const workspace = await firstKey.get("/v1/workspace");
    expect((await firstKey.get("/v1/api-keys")).data).toMatchObject([{ created_by: operator.email }]);
    const theirKey = waybill.client((await firstKey.post("/v1/api-keys", { name: "Theirs", role: "viewer" })).key);
    await addMember(waybill, workspace, "owner");
    await dialog.getByRole("link", { name: "Done" }).click();
    await dialog.waitFor({ state: "hidden" });
    await page.locator(".menu summary").click();
    await press(page, "Customer");
    await page.waitForURL("/");

    dialog = await openDialog(page, "/settings/members", "Leave");
    expect(await dialog.getByLabel("Revoke First key").isChecked()).toBe(true);
    await press(dialog, "Leave");
    await page.waitForURL("/");
    expect(await page.locator(".menu summary strong").textContent()).toBe("Own");
    const statuses = () =>
      Promise.all([firstKey, theirKey].map(async (key) => (await key.call("GET", "/v1/workspace")).status));
    expect(await statuses()).toEqual([401, 200]);

    dialog = await openDialog(page, "/settings/workspaces", "Delete", "Customer");
    await dialog.getByLabel("Type the workspace's name").fill("Customer");
    await press(dialog, "Delete for good");
    await page.getByText("Customer is deleted.").waitFor();
    expect(await statuses()).toEqual([401, 401]);
    expect(tab.errors).toEqual([]);
  });

  test("a chosen time zone stays with its user, and does not pass to the browser's next", async () => {
    const workspace = await waybill.createWorkspace();
    const [first, next] = [await addMember(waybill, workspace, "admin"), await addMember(waybill, workspace, "admin")];
    await using tab = await openTab(browser, waybill.url, { timezoneId: "Europe/Berlin" });
    const { page } = tab;
    await signIn(page, first.email);
    await page.goto("/account");
    await page.getByLabel("Zone", { exact: true }).selectOption("Asia/Tokyo");
    await press(page, "Save");
    await page.getByText("Times in Asia/Tokyo").waitFor();

    const zones = [];
    for (const { email } of [next, first]) {
      await signIn(page, email);
      zones.push(await page.getByText("Times in").textContent());
    }
    expect(zones).toEqual(["Times in Europe/Berlin", "Times in Asia/Tokyo"]);
  });
});
