import { and, eq, type SQL } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { MEMBER_ROLES, memberships, oneTimeTokens, users } from "../db/tables/accounts.ts";
import { conflict, notFound } from "../platform/errors.ts";
import { parseInput } from "../platform/input.ts";
import { type Actor, requireRole } from "./actor.ts";
import { recordAudit } from "./audit.ts";
import { act } from "./authorized-transaction.ts";
import { createLink, deadLink, isUnexpired, requireLink, spendLink } from "./links.ts";
import { membersOf } from "./members.ts";
import { NewPassword } from "./password-changes.ts";
import { hashPassword } from "./passwords.ts";
import { openSession, type SignedIn } from "./sessions.ts";
import { Credentials, checkPassword, holdPassword } from "./sign-in.ts";
import { authorOf, Email, inWorkspacesOf, type User } from "./users.ts";

export const NewInvitation = v.object({ email: Email, role: v.picklist(MEMBER_ROLES) });
type NewInvitation = v.InferOutput<typeof NewInvitation>;

export type Invitation = NewInvitation & { id: string; expires_at: Date };

const { id, email, role, expires_at } = oneTimeTokens;
const shown = { id, email, role, expires_at };

function invitations(actor: Actor, narrowed: SQL): SQL | undefined {
  return and(eq(oneTimeTokens.workspace_id, actor.workspace_id), eq(oneTimeTokens.purpose, "invitation"), narrowed);
}

/** It replaces any earlier invitation of the same address. */
export function createInvitation(app: App, actor: Actor, input: NewInvitation): Promise<Invitation & { path: string }> {
  const { workspace_id } = actor;
  return act(app, actor, "owner", async ({ tx, audit }) => {
    if ((await membersOf(tx, workspace_id)).some((member) => member.email === input.email)) {
      throw conflict("That person is already a member.", "already_member");
    }
    await tx.delete(oneTimeTokens).where(invitations(actor, eq(oneTimeTokens.email, input.email)));
    const link = await createLink(tx, { ...input, purpose: "invitation", workspace_id, user_id: actor.id });
    audit("invitation.created", { type: "invitation", id: link.id }, input);
    return { ...input, ...link };
  });
}

export async function listInvitations(app: App, actor: Actor): Promise<Invitation[]> {
  requireRole(actor, "owner");
  const rows = await app.db
    .select(shown)
    .from(oneTimeTokens)
    .where(invitations(actor, isUnexpired))
    .orderBy(shown.email);
  return rows as Invitation[];
}

export function revokeInvitation(app: App, actor: Actor, id: string): Promise<void> {
  return act(app, actor, "owner", async ({ tx, audit }) => {
    const [revoked] = await tx
      .delete(oneTimeTokens)
      .where(invitations(actor, eq(oneTimeTokens.id, id)))
      .returning(shown);
    if (!revoked) throw notFound("invitation");
    audit("invitation.revoked", { type: "invitation", id }, { email: revoked.email, role: revoked.role });
  });
}

async function createAccount(tx: Queries, account: Pick<User, "email" | "password_hash">): Promise<User> {
  const [user] = await tx.insert(users).values(account).onConflictDoNothing().returning();
  if (!user) throw conflict("An account with this address was made a moment ago. Enter its password.");
  return user;
}

/** The inviter has seen the link, so it opens no existing account: that takes the account's own password. */
export async function acceptInvitation(
  app: App,
  token: string,
  { password }: { password: string },
  address: string,
): Promise<SignedIn> {
  const { email, role, workspace_id, has_account } = await requireLink(app, token, "invitation");
  if (!role || !workspace_id) throw deadLink();
  const known = has_account ? await checkPassword(app, parseInput(Credentials, { email, password }), address) : null;
  const password_hash = known?.password_hash ?? (await hashPassword(parseInput(NewPassword, { password }).password));

  return inWorkspacesOf(app, { email, joining: workspace_id }, async (ledger) => {
    const { tx } = ledger;
    await spendLink(tx, token);
    if (known) await holdPassword(tx, known);
    const user = known ?? (await createAccount(tx, { email, password_hash }));
    const membership = { workspace_id, user_id: user.id, role };
    const [joined] = await tx.insert(memberships).values(membership).onConflictDoNothing().returning();
    if (joined) {
      recordAudit(
        ledger,
        { ...authorOf(user), workspace_id },
        "member.added",
        { type: "user", id: user.id },
        { email, role },
      );
    }
    return openSession(ledger, user, { method: "invitation", address, workspace_id });
  });
}
