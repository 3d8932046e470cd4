import { and, eq, inArray } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { oneTimeTokens, users } from "../db/tables/accounts.ts";
import { invalid, Problem } from "../platform/errors.ts";
import { parseInput } from "../platform/input.ts";
import { createLink, requireLink, spendLink } from "./links.ts";
import { hashPassword, Password, TypedPassword } from "./passwords.ts";
import { endSessions, openSession, type Session, type SignedIn } from "./sessions.ts";
import { checkPassword, holdPassword } from "./sign-in.ts";
import { auditAccount, COMMAND_LINE, inWorkspacesOf, requireUser } from "./users.ts";

export const NewPassword = v.object({ password: Password });
export const PasswordChange = v.object({ current_password: TypedPassword, password: Password });

async function revokeSignInLinks(tx: Queries, userId: string): Promise<void> {
  await tx
    .delete(oneTimeTokens)
    .where(and(eq(oneTimeTokens.user_id, userId), inArray(oneTimeTokens.purpose, ["sign_in", "reset"])));
}

/** Every older way into the account ends with the old password. */
export async function replacePassword(tx: Queries, userId: string, passwordHash: string): Promise<void> {
  await tx.update(users).set({ password_hash: passwordHash }).where(eq(users.id, userId));
  await revokeSignInLinks(tx, userId);
  await endSessions(tx, userId);
}

export async function changePassword(
  app: App,
  session: Session,
  input: v.InferOutput<typeof PasswordChange>,
  address: string,
): Promise<SignedIn> {
  const credentials = { email: session.user.email, password: input.current_password };
  const user = await checkPassword(app, credentials, address).catch((error: unknown) => {
    throw error instanceof Problem && error.status === 401 ? invalid("current_password", "is wrong") : error;
  });
  const hash = await hashPassword(input.password);
  return inWorkspacesOf(app, user, async (ledger) => {
    await holdPassword(ledger.tx, user);
    await replacePassword(ledger.tx, user.id, hash);
    auditAccount(ledger, user, "user.password_changed", { address });
    return openSession(ledger, user, { method: "password_change", address, workspace_id: session.actor?.workspace_id });
  });
}

/** For the command line only. The user's sessions end now, and their password when the link is used. */
export async function createResetLink(app: App, email: string): Promise<string> {
  const user = await requireUser(app.db, email);
  return inWorkspacesOf(app, user, async (ledger) => {
    await revokeSignInLinks(ledger.tx, user.id);
    await endSessions(ledger.tx, user.id);
    auditAccount(ledger, user, "user.reset_requested", { email: user.email }, COMMAND_LINE);
    return (await createLink(ledger.tx, { purpose: "reset", user_id: user.id, email: user.email })).path;
  });
}

export async function resetPassword(
  app: App,
  token: string,
  input: { password: string },
  address: string,
): Promise<SignedIn> {
  const { email } = await requireLink(app, token, "reset");
  const hash = await hashPassword(parseInput(NewPassword, input).password);
  return inWorkspacesOf(app, { email }, async (ledger) => {
    await spendLink(ledger.tx, token);
    const user = await requireUser(ledger.tx, email);
    await replacePassword(ledger.tx, user.id, hash);
    auditAccount(ledger, user, "user.password_changed", { address });
    return openSession(ledger, user, { method: "reset", address });
  });
}
