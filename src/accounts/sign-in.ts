import { and, eq } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { users } from "../db/tables/shared/accounts.ts";
import { Problem } from "../platform/errors.ts";
import { countFailedSignIn } from "./failed-sign-ins.ts";
import { createLink, holderOfLink, spendLink } from "./links.ts";
import { guessPassword } from "./password-guesses.ts";
import { TypedPassword } from "./passwords.ts";
import { openSession, type SignedIn } from "./sessions.ts";
import { Email, homeOf, inWorkspaces, requireUser, type User } from "./users.ts";

export const Credentials = v.object({ email: Email, password: TypedPassword });
export type Credentials = v.InferOutput<typeof Credentials>;

function wrongCredentials(): Problem {
  return new Problem(401, "wrong_credentials", "The email address or the password is wrong.");
}

/** The account that the credentials open, which must be `userId` if that is given. A failure is audited. */
export async function checkPassword(
  app: App,
  { email, password }: Credentials,
  address: string,
  userId?: string,
): Promise<User> {
  const { account, forgive } = await guessPassword(app, email, password, address);
  if (!account || (userId && account.id !== userId)) {
    await countFailedSignIn(app, email, address, userId);
    throw wrongCredentials();
  }
  await forgive();
  return account;
}

/** A password may change while it is being checked, and the old one must then open no session. */
export async function holdPassword(tx: Queries, { id, password_hash }: User): Promise<void> {
  const [unchanged] = await tx
    .select({ id: users.id })
    .from(users)
    .where(and(eq(users.id, id), eq(users.password_hash, password_hash)))
    .for("no key update");
  if (!unchanged) throw wrongCredentials();
}

export async function signIn(app: App, credentials: Credentials, address: string): Promise<SignedIn> {
  const user = await checkPassword(app, credentials, address);
  const workspace_id = await homeOf(app.db, user);
  return inWorkspaces(app, [workspace_id], async (ledger) => {
    await holdPassword(ledger.tx, user);
    return openSession(ledger, user, { method: "password", address, workspace_id });
  });
}

/** For the command line only: whoever holds the path is that user. */
export async function createSignInLink(app: App, email: string, workspaceId?: string): Promise<string> {
  const user = await requireUser(app.db, email, workspaceId);
  return (await createLink(app.db, { purpose: "sign_in", user_id: user.id, email: user.email })).path;
}

export async function signInWithLink(app: App, token: string, address: string): Promise<SignedIn> {
  const user = await holderOfLink(app, token, "sign_in");
  const workspace_id = await homeOf(app.db, user);
  return inWorkspaces(app, [workspace_id], async (ledger) => {
    await spendLink(ledger.tx, token);
    return openSession(ledger, user, { method: "link", address, workspace_id });
  });
}
