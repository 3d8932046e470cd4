import { afterAll, expect, test } from "bun:test";
import { readLink } from "../../src/accounts/links.ts";
import { changePassword, createResetLink, resetPassword } from "../../src/accounts/password-changes.ts";
import { readSession, signOut, switchWorkspace } from "../../src/accounts/sessions.ts";
import { completeSetup, createSetupLink } from "../../src/accounts/setup.ts";
import { createSignInLink, signIn, signInWithLink } from "../../src/accounts/sign-in.ts";
import { accountsJob } from "../../src/accounts/upkeep.ts";
import { getWorkspace } from "../../src/accounts/workspaces.ts";
import { startWaybill } from "../support/waybill.ts";
import { overtaken } from "./lock-waits.ts";
import { ADDRESS, addMember, newEmail, outcome, PASSWORD, tokenOf } from "./people.ts";

const wb = await startWaybill();
afterAll(wb.dispose);
const { app } = wb;

const attempt = (email, password, address = ADDRESS) => outcome(signIn(app, { email, password }, address));
const audited = async (ws, action) => (await ws.get(`/v1/audit?action=${action}`)).data;

test("set-up makes one operator, however many links are used at once", async () => {
  await using fresh = await startWaybill();
  const tokens = [tokenOf(await createSetupLink(fresh.app)), tokenOf(await createSetupLink(fresh.app))];
  const form = () => ({ email: newEmail(), password: PASSWORD, workspace_name: "Cold chain" });
  expect(await outcome(completeSetup(fresh.app, "0".repeat(64), form(), ADDRESS))).toBe("link_expired");

  const results = await Promise.allSettled(
    [...tokens, ...tokens].map((token) => completeSetup(fresh.app, token, form(), ADDRESS)),
  );

  expect(results.flatMap((result) => result.reason?.code ?? [])).toEqual(Array(3).fill("link_expired"));
  const session = await readSession(fresh.app, results.find((result) => result.value).value.token);
  expect(session).toMatchObject({ user: { is_operator: true }, actor: { role: "owner" } });
  expect(await getWorkspace(fresh.app, session.actor)).toMatchObject({ name: "Cold chain", import_credentials: true });
  expect(await createSetupLink(fresh.app)).toBeNull();
  expect(await fresh.count("one_time_tokens")).toBe(0);
});

test("a session ends on sign-out, and both ends are audited", async () => {
  const ws = await wb.createWorkspace();
  const user = await addMember(wb, ws, "admin");
  expect(user.session).toMatchObject({ operator: null, actor: { workspace_id: ws.id, role: "admin" } });
  expect(await outcome(switchWorkspace(app, user.session, (await wb.createWorkspace()).id))).toBe("not_found");

  await signOut(app, user.session, ADDRESS);

  expect(await readSession(app, user.token)).toBeNull();
  for (const action of ["user.signed_in", "user.signed_out"]) {
    expect(await audited(ws, action)).toMatchObject([{ actor: { label: user.email }, details: { address: ADDRESS } }]);
  }
});

test("passwords are stored as Argon2id, and sessions and keys as hashes", async () => {
  const ws = await wb.createWorkspace();
  const user = await addMember(wb, ws, "owner");
  const link = tokenOf(await createSignInLink(app, user.email));
  expect((await wb.sql`select password_hash from users`)[0].password_hash).toStartWith("$argon2id$");
  for (const table of [
    "users",
    "sessions",
    "one_time_tokens",
    "api_keys",
    "key_hashes",
    "audit",
    "payloads",
    "request_buckets",
  ]) {
    const rows = JSON.stringify(await wb.sql`select t::text from ${wb.sql(table)} t`);
    for (const secret of [PASSWORD, user.token, link, ws.key.slice(4)]) expect(rows).not.toContain(secret);
  }
});

test("changing the password needs the old one, and ends older sessions and links", async () => {
  const user = await addMember(wb, await wb.createWorkspace(), "viewer");
  const link = tokenOf(await createSignInLink(app, user.email));
  const change = (current_password) =>
    changePassword(app, user.session, { current_password, password: "caf\u00e9 au lait" }, ADDRESS);
  expect(await outcome(change("not the password"))).toBe("invalid");

  const { token } = await change(PASSWORD);

  expect(await readSession(app, user.token)).toBeNull();
  expect(await readLink(app, link)).toBeNull();
  expect((await readSession(app, token)).user.id).toBe(user.id);
  expect(await attempt(user.email, PASSWORD)).toBe("wrong_credentials");
  expect(await attempt(user.email, "cafe\u0301 au lait")).toBe("accepted");
});

test("a password that changes while it is being checked opens no session", async () => {
  const ws = await wb.createWorkspace();
  const user = await addMember(wb, ws, "viewer");
  const signingIn = overtaken(
    wb,
    () => attempt(user.email, PASSWORD),
    (tx) => tx`update users set password_hash = 'changed' where id = ${user.id}`,
  );
  expect(await signingIn).toBe("wrong_credentials");
});

test("a link works once, and only for its own purpose", async () => {
  const user = await addMember(wb, await wb.createWorkspace(), "owner");
  const reset = tokenOf(await createResetLink(app, user.email.toUpperCase()));
  const link = tokenOf(await createSignInLink(app, user.email));
  const choose = (token, password) => outcome(resetPassword(app, token, { password }, ADDRESS));
  expect(await readSession(app, user.token)).toBeNull();
  expect(await outcome(signInWithLink(app, reset, ADDRESS))).toBe("link_expired");
  expect(await choose(link, "a new password")).toBe("link_expired");

  const uses = await Promise.all([1, 2, 3].map(() => outcome(signInWithLink(app, link, ADDRESS))));
  expect(uses.sort()).toEqual(["accepted", "link_expired", "link_expired"]);

  expect(await choose(reset, "short")).toBe("invalid");
  expect(await choose(reset, "a new password")).toBe("accepted");
  expect(await choose(reset, "another password")).toBe("link_expired");
  expect(await attempt(user.email, "a new password")).toBe("accepted");
});

test("ten wrong passwords stop that address, not the account's owner elsewhere, and successes cost nothing", async () => {
  const user = await addMember(wb, await wb.createWorkspace(), "owner");
  for (const email of [user.email, newEmail()]) {
    const guesses = await Promise.all(Array.from({ length: 14 }, () => attempt(email, "wrong", "2001:db8::1")));
    expect(guesses.sort()).toEqual([...Array(4).fill("rate_limited"), ...Array(10).fill("wrong_credentials")]);
  }
  expect(await attempt(user.email, PASSWORD, "2001:db8::2")).toBe("rate_limited");
  for (let n = 0; n < 12; n += 1) expect(await attempt(user.email, PASSWORD)).toBe("accepted");

  await wb.advanceClock(60_000);
  expect(await attempt(user.email, PASSWORD, "2001:db8::1")).toBe("accepted");
});

test("failed sign-ins are summarised once a minute, and none goes uncounted", async () => {
  const ws = await wb.createWorkspace();
  const user = await addMember(wb, ws, "owner");
  const counts = async () => (await audited(ws, "user.sign_in_failed")).map((entry) => entry.details.count);

  for (let n = 0; n < 5; n += 1) await attempt(user.email, "wrong");
  await accountsJob(app).run();
  expect(await counts()).toEqual([1]);

  await wb.advanceClock(60_000);
  await Promise.all([accountsJob(app).run(), accountsJob(app).run()]);
  expect(await counts()).toEqual([4, 1]);
});

test("sessions and links expire, and are then cleaned with idle buckets", async () => {
  const user = await addMember(wb, await wb.createWorkspace(), "owner");
  const link = tokenOf(await createSignInLink(app, user.email));

  await wb.advanceClock(86_400_000);
  expect(await outcome(signInWithLink(app, link, ADDRESS))).toBe("link_expired");
  await accountsJob(app).run();
  expect(await readSession(app, user.token)).not.toBeNull();

  await wb.advanceClock(13 * 86_400_000);
  expect(await readSession(app, user.token)).toBeNull();
  await accountsJob(app).run();
  for (const table of ["sessions", "one_time_tokens", "request_buckets"]) expect(await wb.count(table)).toBe(0);
});
