import { expect, test } from "bun:test";
import { createResetLink } from "../../src/accounts/password-changes.ts";
import { createSetupLink } from "../../src/accounts/setup.ts";
import { DAY_MS, sharedWaybill } from "../recovery/scene.ts";
import { startWaybill } from "../support/waybill.ts";
import { addMember, PASSWORD, signedIn, visitor } from "./visitor.ts";

const MANUAL = { follow: false };
const waybill = sharedWaybill();

const newMember = async () => addMember(waybill, await waybill.createWorkspace(), "admin");
const isSignedIn = async (browser) => (await browser.get("/deliveries", MANUAL)).status === 200;

test("the set-up link survives being opened and a refused form, and then works once", async () => {
  const link = await createSetupLink(waybill.app);
  const browser = visitor(waybill.url);
  expect((await browser.get("/")).text()).toContain("Nobody has an account yet");
  await browser.get(link);
  const refused = await browser.submit(link, {
    email: "admin@example.com",
    password: "short",
    workspace_name: "Depot",
  });
  expect(refused.status).toBe(400);
  expect(refused.fields()).toMatchObject({ email: ["admin@example.com"], password: [""], workspace_name: ["Depot"] });
  expect(refused.all("[aria-invalid=true]").map(({ name }) => name)).toEqual(["password"]);

  const overview = await refused.submit({ password: PASSWORD });
  expect([overview.path, overview.text("[aria-current=step] a")]).toEqual(["/", "Create a profile"]);
  expect((await visitor(waybill.url).get(link)).status).toBe(404);
});

test("a program signs in with the two fields alone", async () => {
  const { email } = await newMember();
  const program = visitor(waybill.url);
  const answer = await program.post("/login", { email, password: PASSWORD }, MANUAL);
  expect([answer.status, answer.location]).toEqual([303, "/"]);
  expect(Bun.Cookie.parse(answer.headers.get("set-cookie"))).toMatchObject({
    httpOnly: true,
    sameSite: "lax",
    secure: false,
  });
  expect((await program.get("/deliveries?status=failed&min_attempts=2")).text("h1")).toBe("Delivery");
});

test("sign-in works by either name of this host, and behind an HTTPS proxy", async () => {
  await using proxied = await startWaybill({
    env: { WAYBILL_PUBLIC_URL: "https://waybill.example" },
    database: waybill.database,
  });
  const { email } = await newMember();
  const host = `localhost:${proxied.httpPort}`;
  for (const [headers, secure] of [
    [{ origin: proxied.url }, false],
    [{ origin: `http://${host}`, host }, false],
    [{ origin: "https://waybill.example" }, true],
    [{ origin: "https://alias.example", "sec-fetch-site": "same-origin" }, true],
    [{}, true],
  ]) {
    const answer = await visitor(proxied.url).post("/login", { email, password: PASSWORD }, { headers, ...MANUAL });
    expect([answer.status, Bun.Cookie.parse(answer.headers.get("set-cookie")).secure]).toEqual([303, secure]);
  }
});

test("sign-in leads to the page that was asked for, but never to another site", async () => {
  const { email } = await newMember();
  const credentials = { email, password: PASSWORD };
  expect((await visitor(waybill.url).submit("/deliveries?status=failed", credentials)).path).toBe(
    "/deliveries?status=failed",
  );
  for (const next of [
    "//elsewhere.example",
    "/\\elsewhere.example",
    "/.//elsewhere.example",
    "https://elsewhere.example",
  ]) {
    const answer = await visitor(waybill.url).post(`/login?${new URLSearchParams({ next })}`, credentials, MANUAL);
    expect(answer.location).toBe("/");
  }
});

test("wrong passwords keep the address, are not sent back, and run into the limit", async () => {
  const { email } = await newMember();
  const guess = () => visitor(waybill.url).post("/login", { email, password: "a wrong guess" });
  const first = await guess();
  expect([first.status, first.fields().email]).toEqual([401, [email]]);
  expect(first.html).not.toContain("a wrong guess");
  const limited = (await Promise.all(Array.from({ length: 12 }, guess))).find(({ status }) => status === 429);
  expect(limited.text("[role=alert]")).toContain("Too many attempts");
  expect(Number(limited.headers.get("retry-after"))).toBeGreaterThan(0);
});

test("a session ends on sign-out, on a password change and on removal", async () => {
  const workspace = await waybill.createWorkspace();
  const [owner, leaver, changer, removed] = await Promise.all(
    ["owner", "admin", "admin", "admin"].map((role) => signedIn(waybill, workspace, role)),
  );
  const copyOf = (browser) => {
    const copy = visitor(waybill.url);
    copy.cookies.set("waybill_session", browser.cookies.get("waybill_session"));
    return copy;
  };
  const copies = [leaver, changer, removed].map(copyOf);
  expect(await Promise.all(copies.map(isSignedIn))).toEqual([true, true, true]);

  await leaver.post("/logout");
  await changer.submit("/account/password", { current_password: PASSWORD, password: "another long password" });
  await owner.submit(`/settings/members/${removed.id}/remove`);
  expect(await Promise.all([...copies, changer].map(isSignedIn))).toEqual([false, false, false, true]);
});

test("an invitation and a reset link each survive a preview and work once", async () => {
  const owner = await signedIn(waybill, await waybill.createWorkspace({ name: "Harbour" }));
  const invitation = new URL(
    (await owner.submit("/settings/members/invite", { email: "support@example.com", role: "viewer" })).text("pre"),
  ).pathname;
  for (const linkOf of [() => invitation, () => createResetLink(waybill.app, "support@example.com")]) {
    const link = await linkOf();
    const browser = visitor(waybill.url);
    await browser.get(link);
    expect((await browser.submit(link, { password: PASSWORD })).texts(".menu summary span > *")).toEqual([
      "Harbour",
      "Viewer",
    ]);
    expect((await browser.get(link)).status).toBe(404);
  }
});

test("with an expired session, a request for a fragment sends the whole page to sign-in", async () => {
  const browser = await signedIn(waybill, await waybill.createWorkspace());
  await waybill.advanceClock(15 * DAY_MS);
  const headers = { "hx-request": "true", referer: `${waybill.url}/devices` };
  const answer = await browser.get("/deliveries/sweep", { headers });
  expect([answer.html, answer.headers.get("hx-redirect")]).toEqual(["", "/login?next=%2Fdevices"]);
});
