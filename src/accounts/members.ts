import { and, eq, type SQL } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { MEMBER_ROLES, memberships, oneTimeTokens, users } from "../db/tables/accounts.ts";
import { conflict, notFound } from "../platform/errors.ts";
import { uuid } from "../platform/input.ts";
import { lockedWorkspace } from "../queue/ledger.ts";
import { type Actor, type MemberRole, requireRole } from "./actor.ts";
import { recordAudit } from "./audit.ts";
import { act } from "./authorized-transaction.ts";
import { replacePassword } from "./password-changes.ts";
import { hashPassword, Password } from "./passwords.ts";
import { endSessions } from "./sessions.ts";
import { revokeSetupLinks } from "./setup.ts";
import { auditAccount, COMMAND_LINE, Email, inWorkspacesOf, requireUser } from "./users.ts";

export type Member = { id: string; email: string; role: MemberRole; created_at: Date };

export const NewUser = v.strictObject({
  email: Email,
  workspace_id: uuid,
  role: v.picklist(MEMBER_ROLES),
  password: Password,
  operator: v.optional(v.boolean()),
});

export function membersOf(db: Queries, workspaceId: string): Promise<Member[]> {
  return db
    .select({ id: users.id, email: users.email, role: memberships.role, created_at: memberships.created_at })
    .from(memberships)
    .innerJoin(users, eq(users.id, memberships.user_id))
    .where(eq(memberships.workspace_id, workspaceId))
    .orderBy(users.email);
}

export async function listMembers(app: App, actor: Actor): Promise<Member[]> {
  requireRole(actor, "viewer");
  return membersOf(app.db, actor.workspace_id);
}

/** Under the workspace's lock. A role of null removes the member. Returns them as they were. */
async function changeMembership(
  tx: Queries,
  workspaceId: string,
  userId: string,
  role: MemberRole | null,
): Promise<Member> {
  const members = await membersOf(tx, workspaceId);
  const member = members.find(({ id }) => id === userId);
  if (!member) throw notFound("member");
  const rowIn = (table: typeof memberships | typeof oneTimeTokens): SQL | undefined =>
    and(eq(table.workspace_id, workspaceId), eq(table.user_id, userId));

  if (member.role === "owner" && role !== "owner") {
    if (!members.some((other) => other !== member && other.role === "owner")) {
      throw conflict("A workspace must keep an owner. Make another member an owner first.", "last_owner");
    }
    // They have seen the links of their invitations, and could come back through one.
    await tx.delete(oneTimeTokens).where(rowIn(oneTimeTokens));
  }
  if (!role) {
    const toThem = and(eq(oneTimeTokens.workspace_id, workspaceId), eq(oneTimeTokens.email, member.email));
    await tx.delete(oneTimeTokens).where(toThem);
  }
  await (role ? tx.update(memberships).set({ role }) : tx.delete(memberships)).where(rowIn(memberships));
  return member;
}

export function setMemberRole(app: App, actor: Actor, userId: string, role: MemberRole): Promise<void> {
  return act(app, actor, "owner", async ({ tx, audit }) => {
    const { email, role: previous_role } = await changeMembership(tx, actor.workspace_id, userId, role);
    if (role !== previous_role) audit("member.updated", { type: "user", id: userId }, { email, role, previous_role });
  });
}

/** An owner removes anyone, and anyone may leave. */
export function removeMember(app: App, actor: Actor, userId: string): Promise<void> {
  const isLeaving = actor.kind === "user" && actor.id === userId;
  return act(app, actor, isLeaving ? "viewer" : "owner", async ({ tx, audit }) => {
    const { email, role } = await changeMembership(tx, actor.workspace_id, userId, null);
    await endSessions(tx, userId);
    audit("member.removed", { type: "user", id: userId }, { email, role });
  });
}

/**
 * For the command line only. An account that already has this address gets the new password: nobody has verified that
 * whoever made it is the person whom the operator means.
 */
export async function addUser(
  app: App,
  { email, workspace_id, role, password, operator }: v.InferOutput<typeof NewUser>,
): Promise<{ id: string; created: boolean }> {
  const password_hash = await hashPassword(password);
  return inWorkspacesOf(app, { email, joining: workspace_id }, async (ledger) => {
    const { tx } = ledger;
    lockedWorkspace(ledger, workspace_id);
    const [created] = await tx.insert(users).values({ email, password_hash }).onConflictDoNothing().returning();
    const user = created ?? (await requireUser(tx, email));
    if (!created) {
      await replacePassword(tx, user.id, password_hash);
      auditAccount(ledger, user, "user.password_changed", { email }, COMMAND_LINE);
    }
    if (operator) await tx.update(users).set({ is_operator: true }).where(eq(users.id, user.id));
    await revokeSetupLinks(tx);

    const membership = { workspace_id, user_id: user.id, role };
    const [joined] = await tx.insert(memberships).values(membership).onConflictDoNothing().returning();
    if (!joined) await changeMembership(tx, workspace_id, user.id, role);
    const action = joined ? "member.added" : "member.updated";
    recordAudit(
      ledger,
      { ...COMMAND_LINE, workspace_id },
      action,
      { type: "user", id: user.id },
      { email, role, operator },
    );
    return { id: user.id, created: Boolean(created) };
  });
}
