import { expect, test } from "bun:test";
import { createResetLink } from "../../src/accounts/password-changes.ts";
import { accountsJob } from "../../src/accounts/upkeep.ts";
import { sharedWaybill } from "../recovery/scene.ts";
import { startWaybill } from "../support/waybill.ts";
import { furnish, PAGES } from "./furnished.ts";
import { PASSWORD, signedIn, visitor } from "./visitor.ts";

const MANUAL = { follow: false };
const waybill = sharedWaybill();

async function owner() {
  const workspace = await waybill.createWorkspace();
  return { workspace, user: await signedIn(waybill, workspace) };
}

test.each([
  ["/destinations/new?kind=device", "/v1/destinations", { url: "https://127.0.0.1:9/hook" }],
  ["/devices/new", "/v1/devices", {}],
  ["/profiles/new", "/v1/profiles", {}],
  ["/settings/api-keys/new", "/v1/api-keys", {}],
])("%s, sent at once and again later, makes one and gives one answer", async (path, list, fields) => {
  const { workspace, user } = await owner();
  await workspace.createProfile();
  const made = async () => (await workspace.get(list)).data.filter(({ name }) => name === "Once");
  const page = await user.get(path);
  const send = () => page.submit({ name: "Once", ...fields }, MANUAL);
  const answers = [...(await Promise.all([send(), send(), send()])), await send()];
  expect(answers[0].status).toBeLessThan(400);
  expect(new Set(answers.map(({ status, location, html }) => `${status} ${location} ${html}`)).size).toBe(1);
  expect(await made()).toHaveLength(1);

  await user.submit(path, { name: "Once", ...fields });
  expect(await made()).toHaveLength(2);
});

test("every form that changes something carries an ID of its own", async () => {
  await using scene = await furnish(waybill, "forms");
  const user = await signedIn(waybill, scene, "owner", { operator: true });
  const ids = [];
  for (const route of PAGES) {
    for (const form of (await user.get(scene.pathOf(route))).all("main form[method=post]"))
      ids.push(form.querySelector("[name=form_id]")?.value ?? `none on ${route.path}`);
  }
  expect(ids.length).toBeGreaterThan(20);
  expect(ids.filter((id, index) => !/^[\da-f]{32}$/.test(id) || ids.indexOf(id) < index)).toEqual([]);
});

test("another process repeats the answer, but not to another session, and the database can't be read for it", async () => {
  await using other = await startWaybill({ database: waybill.database });
  const { workspace, user } = await owner();
  const path = "/settings/api-keys/new";
  const fields = { ...(await user.get(path)).fields(), name: "Shop" };
  const [key] = (await user.post(path, fields)).texts("pre");

  const elsewhere = visitor(other.url);
  elsewhere.cookies.set("waybill_session", user.cookies.get("waybill_session"));
  expect((await elsewhere.post(path, fields)).texts("pre")[0]).toBe(key);
  const colleague = await (await signedIn(waybill, workspace)).post(path, fields);
  expect([colleague.status, colleague.html.includes(key)]).toEqual([409, false]);
  expect((await visitor(waybill.url).post(path, fields, MANUAL)).location).toStartWith("/login");
  const stored = await waybill.sql`select sealed_answer from form_submissions`;
  expect(stored.length).toBeGreaterThan(0);
  expect(stored.some(({ sealed_answer }) => sealed_answer.includes(key))).toBe(false);
});

test("a refusal is not repeated once its cause has gone", async () => {
  const { workspace, user } = await owner();
  const rival = await workspace.createDevice({ external_id: "7" });
  const page = await user.get("/devices/new");
  expect((await page.submit({ name: "Shed", external_id: "7" })).status).toBe(409);
  await workspace.delete(`/v1/devices/${rival.id}`);
  expect((await page.submit({ name: "Shed", external_id: "7" })).text("h1")).toBe("Shed is ready");
});

test("a form that uses up its link or its session still gets the first answer", async () => {
  const { user } = await owner();
  const change = await user.get("/account/password");
  const oldSession = user.cookies.get("waybill_session");
  const passwords = { current_password: PASSWORD, password: "another long password" };
  for (const session of [oldSession, oldSession, null]) {
    if (session) user.cookies.set("waybill_session", session);
    expect((await change.submit(passwords)).text("[role=status]")).toStartWith("Password changed.");
  }

  const reset = await visitor(waybill.url).get(await createResetLink(waybill.app, user.email));
  for (const _ of [1, 2]) expect((await reset.submit({ password: PASSWORD })).text("h1")).toBe("Overview");
  expect((await reset.submit({ password: "a third long password" })).status).toBe(404);
});

test("an invitation that is accepted twice at once leads in both times", async () => {
  const invited = await (await owner()).user.submit("/settings/members/invite", { email: "guest@example.com" });
  const form = await visitor(waybill.url).get(new URL(invited.text("pre")).pathname);
  const answers = await Promise.all([1, 2].map(() => form.submit({ password: PASSWORD })));
  expect(answers.map((answer) => answer.text("h1"))).toEqual(["Overview", "Overview"]);
});

test("a kept answer is deleted after ten minutes", async () => {
  await (await owner()).user.submit("/settings/api-keys/new", { name: "Shop" });
  expect(await waybill.count("form_submissions")).toBeGreaterThan(0);
  await waybill.advanceClock(601_000);
  await accountsJob(waybill.app).run();
  expect(await waybill.count("form_submissions")).toBe(0);
});
