import { afterAll, expect, test } from "bun:test";
import { acceptInvitation, createInvitation } from "../../src/accounts/invitations.ts";
import { addUser, listMembers, removeMember } from "../../src/accounts/members.ts";
import { changePassword, createResetLink, resetPassword } from "../../src/accounts/password-changes.ts";
import { readSession, signOut, switchWorkspace } from "../../src/accounts/sessions.ts";
import { signIn } from "../../src/accounts/sign-in.ts";
import { accountsJob } from "../../src/accounts/upkeep.ts";
import { startWaybill } from "../support/waybill.ts";
import { ADDRESS, addMember, newEmail, outcome, PASSWORD, tokenOf } from "./people.ts";

const INVITERS_CHOICE = "the inviter's choice";
const AT_HOME = "198.51.100.7";

const wb = await startWaybill();
afterAll(wb.dispose);
const { app } = wb;

async function workspace() {
  const ws = await wb.createWorkspace();
  const owner = await addMember(wb, ws, "owner");
  const invite = async (email) => tokenOf((await createInvitation(app, owner.actor, { email, role: "admin" })).path);
  return {
    id: ws.id,
    owner,
    invite,
    admit: async (email, password, address = ADDRESS) =>
      opened(await acceptInvitation(app, await invite(email), { password }, address)),
    log: async () => (await ws.get("/v1/audit?limit=1000")).data,
  };
}

const opened = async ({ token }) => ({ token, ...(await readSession(app, token)) });
const enter = async (email, password, address = ADDRESS) => opened(await signIn(app, { email, password }, address));
const idsOf = ({ workspaces }) => workspaces.map(({ id }) => id).sort();
const change = (session, current_password, password) =>
  changePassword(app, session, { current_password, password }, ADDRESS);

test("an address that one workspace took first neither blocks, joins nor reveals its real holder", async () => {
  const [a, b, email] = [await workspace(), await workspace(), newEmail()];
  const impostor = await a.admit(email, INVITERS_CHOICE);
  const before = await a.log();

  const joined = await b.admit(email, PASSWORD, AT_HOME);
  await signOut(app, joined, AT_HOME);
  const reset = tokenOf(await createResetLink(app, email, b.id));
  await resetPassword(app, reset, { password: "a newer password" }, AT_HOME);
  const dana = await enter(email, "a newer password", AT_HOME);

  expect([idsOf(joined), idsOf(dana)]).toEqual([[b.id], [b.id]]);
  expect(await a.log()).toEqual(before);
  expect(idsOf(await opened(impostor))).toEqual([a.id]);

  await change(impostor, INVITERS_CHOICE, "the inviter's next choice");
  await removeMember(app, a.owner.actor, impostor.user.id);
  expect(idsOf(await opened(dana))).toEqual([b.id]);
});

async function failures(ws) {
  await accountsJob(app).run();
  return (await ws.log()).filter(({ action }) => action === "user.sign_in_failed").map(({ details }) => details);
}

test("a wrong password shows at once, with its network, only where the operator vouched for the address", async () => {
  const [a, b] = [await workspace(), await workspace()];
  await a.admit(b.owner.email, INVITERS_CHOICE);

  expect(await outcome(enter(b.owner.email, "a typing error", AT_HOME))).toBe("wrong_credentials");
  await enter(b.owner.email, INVITERS_CHOICE);

  expect([await failures(a), await failures(b)]).toEqual([[], [{ count: 1, address: AT_HOME }]]);
});

test("an invited person's typing errors go to the account that they then open, and to no other", async () => {
  const [a, b, email] = [await workspace(), await workspace(), newEmail()];
  await a.admit(email, INVITERS_CHOICE);
  await b.admit(email, PASSWORD, AT_HOME);

  for (const typo of ["one error", "another"]) await outcome(enter(email, typo, AT_HOME));
  await enter(email, PASSWORD, AT_HOME);
  expect([await failures(a), await failures(b)]).toEqual([[], [{ count: 2 }]]);

  await outcome(enter(email, "the inviter's own error"));
  await enter(email, INVITERS_CHOICE);
  expect([await failures(a), await failures(b)]).toEqual([[{ count: 1 }], [{ count: 2 }]]);
});

test("guessing at an invited person's password is recorded without a sign-in", async () => {
  const [a, email] = [await workspace(), newEmail()];
  await a.admit(email, PASSWORD);
  for (let n = 0; n < 9; n += 1) await outcome(enter(email, "a guess", `203.0.113.${n}`));
  expect(await failures(a)).toEqual([]);
  await outcome(enter(email, "a guess", "203.0.113.9"));
  expect(await failures(a)).toEqual([{ count: 10 }]);
});

test("an account's own password adds the workspace to it, and a typo by its holder makes no second one", async () => {
  const [a, b] = [await workspace(), await workspace()];
  const token = await a.invite(b.owner.email);
  const accept = (password) => acceptInvitation(app, token, { password, has_account: true }, ADDRESS);

  expect(await outcome(accept("a typing error"))).toBe("wrong_credentials");
  expect(await listMembers(app, a.owner.actor)).toHaveLength(1);

  const session = await opened(await accept(PASSWORD));
  expect(session).toMatchObject({ user: { id: b.owner.id }, actor: { workspace_id: a.id, role: "admin" } });
  expect((await (await workspace()).admit(b.owner.email, PASSWORD)).workspaces).toHaveLength(3);
});

test("two accounts of an address become one when one takes the other's password", async () => {
  const [a, b, email] = [await workspace(), await workspace(), newEmail()];
  const first = await a.admit(email, PASSWORD);
  const second = await b.admit(email, "a second password");
  expect(await outcome(change(second, PASSWORD, "not the second's to set"))).toBe("invalid");

  const merged = await opened(await change(second, "a second password", PASSWORD));

  expect([idsOf(merged), merged.actor.workspace_id]).toEqual([[a.id, b.id].sort(), b.id]);
  expect(await Promise.all([first, second].map(({ token }) => readSession(app, token)))).toEqual([null, null]);
  expect(await outcome(enter(email, "a second password"))).toBe("wrong_credentials");
});

test("choosing a password counts against the sign-in limits", async () => {
  const [a, email] = [await workspace(), newEmail()];
  let session = await a.admit(email, "password 0");
  const results = [];
  for (let n = 0; n < 14 && results.at(-1) !== "rate_limited"; n += 1) {
    const changing = change(session, `password ${n}`, `password ${n + 1}`);
    results.push(await outcome(changing));
    if (results.at(-1) === "accepted") session = await opened(await changing);
  }
  expect(results.at(-1)).toBe("rate_limited");
});

test("a workspace's log holds the sign-ins to it alone, and a sign-in opens the workspace used last", async () => {
  const [a, b, email] = [await workspace(), await workspace(), newEmail()];
  await a.admit(email, PASSWORD);
  await b.admit(email, PASSWORD);
  const seenAtHome = async (ws) =>
    (await ws.log())
      .filter(({ details }) => details.address === AT_HOME)
      .map(({ action, details }) => details.method ?? action);

  const session = await enter(email, PASSWORD, AT_HOME);
  expect([await seenAtHome(a), await seenAtHome(b)]).toEqual([[], ["password"]]);

  await switchWorkspace(app, session, a.id, AT_HOME);
  await signOut(app, await opened(session), AT_HOME);
  expect([await seenAtHome(a), await seenAtHome(b)]).toEqual([["user.signed_out", "session"], ["password"]]);
  expect((await enter(email, PASSWORD)).actor.workspace_id).toBe(a.id);
});

test("removal ends the access to that workspace, and the session goes on in another", async () => {
  const [a, b, email] = [await workspace(), await workspace(), newEmail()];
  await b.admit(email, PASSWORD);
  const session = await a.admit(email, PASSWORD);

  await removeMember(app, a.owner.actor, session.user.id);

  const after = await Promise.all([opened(session), opened(session)]);
  expect(after.map(idsOf)).toEqual([[b.id], [b.id]]);
  expect(await outcome(switchWorkspace(app, after[0], a.id))).toBe("not_found");
  expect((await b.log()).filter(({ details }) => details.method === "session")).toHaveLength(1);
});

test("the operator's commands leave an invited namesake alone, and never guess between two", async () => {
  const [a, b, c, email] = [await workspace(), await workspace(), await workspace(), newEmail()];
  const impostor = await a.admit(email, INVITERS_CHOICE);
  await b.admit(email, "a second password");
  await expect(createResetLink(app, email)).rejects.toThrow(new RegExp(`--workspace: ${a.id} .*, ${b.id} `));
  const invitation = await c.invite(email);

  const added = await addUser(app, { email, workspace_id: c.id, role: "owner", password: PASSWORD, operator: true });

  expect(added.created).toBe(true);
  expect(await opened(impostor)).toMatchObject({ operator: null, workspaces: [{ id: a.id }] });
  expect(await outcome(acceptInvitation(app, invitation, { password: "a third password" }, ADDRESS))).toBe(
    "link_expired",
  );
  const reset = await resetPassword(app, tokenOf(await createResetLink(app, email)), { password: PASSWORD }, ADDRESS);
  expect(idsOf(await opened(reset))).toEqual([c.id]);

  const d = await workspace();
  await addUser(app, { email, workspace_id: d.id, role: "viewer", password: "a newer password" });
  expect(idsOf(await enter(email, "a newer password"))).toEqual([c.id, d.id].sort());
  expect(await outcome(enter(email, PASSWORD))).toBe("wrong_credentials");
});

test("a reset lifts the limit on wrong passwords, from every network", async () => {
  const { email } = (await workspace()).owner;
  const network = "203.0.113.9";
  const guesses = await Promise.all(Array.from({ length: 12 }, () => outcome(enter(email, "wrong", network))));
  expect(guesses).toContain("rate_limited");

  await resetPassword(app, tokenOf(await createResetLink(app, email)), { password: "a newer password" }, AT_HOME);

  expect(await outcome(enter(email, "a newer password", network))).toBe("accepted");
});

test("a password that the first release stored still opens its account", async () => {
  const [{ owner }, other] = [await workspace(), await workspace()];
  const stored = await Bun.password.hash("caf\u00e9 au lait", {
    algorithm: "argon2id",
    memoryCost: 19_456,
    timeCost: 2,
  });
  await wb.sql`update users set password_hash = ${stored} where id = ${owner.id}`;
  await other.admit(owner.email, INVITERS_CHOICE);

  expect((await enter(owner.email, "cafe\u0301 au lait")).user.id).toBe(owner.id);
  // One salt means one hash for each sign-in, so its duration does not tell how many accounts there are.
  const salts = await wb.sql`select distinct split_part(password_hash, '$', 5) from users where email = ${owner.email}`;
  expect(salts).toHaveLength(1);
});
