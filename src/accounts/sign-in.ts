import { and, eq } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { users } from "../db/tables/accounts.ts";
import { Problem } from "../platform/errors.ts";
import { networkOf } from "./client-address.ts";
import { countFailedSignIn } from "./failed-sign-ins.ts";
import { createLink, requireLink, spendLink } from "./links.ts";
import { passwordMatches, TypedPassword } from "./passwords.ts";
import { type LimitName, refund, spend } from "./request-limits.ts";
import { openSession, type SignedIn } from "./sessions.ts";
import { Email, findUser, inWorkspacesOf, requireUser, type User } from "./users.ts";

export const Credentials = v.object({ email: Email, password: TypedPassword });
export type Credentials = v.InferOutput<typeof Credentials>;

function wrongCredentials(): Problem {
  return new Problem(401, "wrong_credentials", "The email address or the password is wrong.");
}

/** Every test of a password comes through here, so each is limited and each failure is audited. */
export async function checkPassword(app: App, { email, password }: Credentials, address: string): Promise<User> {
  const network = networkOf(address);
  const limits: [LimitName, string][] = [
    ["sign_in_address", network],
    ["sign_in_pair", `${email} ${network}`],
    ["sign_in_account", email],
  ];
  // Spent before the test and given back after a success, so that guesses sent at once can't outrun the count.
  for (const [name, subject] of limits) await spend(app, name, subject);
  const user = await findUser(app.db, email);
  if (!(await passwordMatches(password, user?.password_hash)) || !user) {
    await countFailedSignIn(app, email, address);
    throw wrongCredentials();
  }
  await Promise.all(limits.map(([name, subject]) => refund(app, name, subject)));
  return user;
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
  return inWorkspacesOf(app, user, async (ledger) => {
    await holdPassword(ledger.tx, user);
    return openSession(ledger, user, { method: "password", address });
  });
}

/** For the command line only: whoever holds the path is that user. */
export async function createSignInLink(app: App, email: string): Promise<string> {
  const user = await requireUser(app.db, email);
  return (await createLink(app.db, { purpose: "sign_in", user_id: user.id, email: user.email })).path;
}

export async function signInWithLink(app: App, token: string, address: string): Promise<SignedIn> {
  const { email } = await requireLink(app, token, "sign_in");
  return inWorkspacesOf(app, { email }, async (ledger) => {
    await spendLink(ledger.tx, token);
    return openSession(ledger, await requireUser(ledger.tx, email), { method: "link", address });
  });
}
