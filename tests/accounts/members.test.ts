import { afterAll, expect, test } from "bun:test";
import { createApiKey } from "../../src/accounts/api-keys.ts";
import {
  acceptInvitation,
  createInvitation,
  listInvitations,
  revokeInvitation,
} from "../../src/accounts/invitations.ts";
import { readLink } from "../../src/accounts/links.ts";
import { addUser, listMembers, removeMember, setMemberRole } from "../../src/accounts/members.ts";
import { readSession } from "../../src/accounts/sessions.ts";
import { deleteWorkspace } from "../../src/accounts/workspaces.ts";
import { startWaybill } from "../support/waybill.ts";
import { overtaken } from "./lock-waits.ts";
import { ADDRESS, addMember, newEmail, outcome, PASSWORD, tokenOf } from "./people.ts";

const wb = await startWaybill();
afterAll(wb.dispose);
const { app } = wb;

async function team(...roles) {
  const ws = await wb.createWorkspace();
  return [ws, ...(await Promise.all(roles.map((role) => addMember(wb, ws, role))))];
}
const invite = async (owner, email, role = "admin") =>
  tokenOf((await createInvitation(app, owner.actor, { email, role })).path);
const accept = (token, password) => acceptInvitation(app, token, { password }, ADDRESS);

test("an invitation makes an account with its role, once", async () => {
  const [ws, owner] = await team("owner");
  const email = newEmail();
  const replaced = await invite(owner, email, "owner");
  const token = await invite(owner, email, "viewer");
  expect(await readLink(app, replaced)).toBeNull();
  expect(await readLink(app, token)).toMatchObject({ email, workspace_name: "Cold chain" });
  expect(await outcome(accept(token, "short"))).toBe("invalid");

  const session = await readSession(app, (await accept(token, PASSWORD)).token);

  expect(session.actor).toMatchObject({ workspace_id: ws.id, label: email, role: "viewer" });
  expect(await outcome(accept(token, PASSWORD))).toBe("link_expired");
  expect(await outcome(invite(owner, email))).toBe("already_member");
  expect((await ws.get(`/v1/audit?action=member.added&target_id=${session.user.id}`)).data).toHaveLength(1);
});

test("invitations end when they are revoked, or when their maker stops being an owner", async () => {
  const [, stays, leaves] = await team("owner", "owner");
  const [, stranger] = await team("owner");
  const wayBack = await invite(leaves, newEmail(), "owner");
  const other = await invite(stays, newEmail());

  await setMemberRole(app, stays.actor, leaves.id, "viewer");
  expect(await readLink(app, wayBack)).toBeNull();

  const [{ id }] = await listInvitations(app, stays.actor);
  expect(await outcome(revokeInvitation(app, stranger.actor, id))).toBe("not_found");
  await revokeInvitation(app, stays.actor, id);
  expect(await outcome(accept(other, PASSWORD))).toBe("link_expired");
});

test("only an owner manages members or deletes the workspace, but anyone may leave", async () => {
  const [, owner, admin, viewer] = await team("owner", "admin", "viewer");
  const calls = [
    setMemberRole(app, admin.actor, admin.id, "owner"),
    removeMember(app, admin.actor, viewer.id),
    invite(admin, newEmail()),
    listInvitations(app, admin.actor),
    deleteWorkspace(app, admin.actor),
  ];
  expect(await Promise.all(calls.map(outcome))).toEqual(Array(5).fill("forbidden"));

  await removeMember(app, viewer.actor, viewer.id);
  await removeMember(app, owner.actor, admin.id);

  expect(await listMembers(app, owner.actor)).toMatchObject([{ id: owner.id }]);
  expect(await readSession(app, admin.token)).toBeNull();
});

test("a workspace keeps an owner, even when its two owners leave at once", async () => {
  const [ws, ...owners] = await team("owner", "owner");

  const results = await Promise.all(owners.map((owner) => outcome(removeMember(app, owner.actor, owner.id))));

  expect(results.toSorted()).toEqual(["accepted", "last_owner"]);
  const last = owners[results.indexOf("last_owner")];
  expect(await outcome(setMemberRole(app, last.actor, last.id, "admin"))).toBe("last_owner");
  const demotion = { email: last.email, workspace_id: ws.id, role: "viewer", password: PASSWORD };
  expect(await outcome(addUser(app, demotion))).toBe("last_owner");
});

test("an admin who is demoted, or a key that is revoked, while waiting for the lock is refused", async () => {
  const [ws, admin] = await team("admin");
  const locked = (change) => async (tx) => {
    await tx`select from workspace_state where workspace_id = ${ws.id} for no key update`;
    await change(tx);
  };

  const byUser = await overtaken(
    wb,
    () => outcome(createApiKey(app, admin.actor, { name: "late", role: "admin" })),
    locked((tx) => tx`update memberships set role = 'viewer' where user_id = ${admin.id}`),
  );
  const byKey = await overtaken(
    wb,
    () => ws.call("POST", "/v1/events", { type: "order.paid", payload: {} }),
    locked((tx) => tx`delete from api_keys where workspace_id = ${ws.id}`),
  );

  expect([byUser, byKey.status]).toEqual(["forbidden", 401]);
});
