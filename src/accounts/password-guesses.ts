import type { App } from "../app.ts";
import { networkOf } from "./client-address.ts";
import { matchPassword } from "./passwords.ts";
import { type LimitName, refund, spend } from "./request-limits.ts";
import { accountsOf, type User } from "./users.ts";

export type Guess = {
  /** The account that the password opens, if any. */
  account: User | undefined;
  /** What to store for this password under this email address. */
  hash: string;
  /** Gives the guess back to the limits. */
  forgive(): Promise<void>;
};

/**
 * Tests a password against the accounts of an email address, within the sign-in limits. Choosing a password comes
 * through here too, since it shows whether another account of that address has the same one.
 */
export async function guessPassword(app: App, email: string, password: string, address: string): Promise<Guess> {
  const network = networkOf(address);
  const accounts = await accountsOf(app.db, email);
  // The operator's reset changes the subject, and so gives fresh buckets in every store and for every network.
  const subject = `${email} ${Math.max(0, ...accounts.map((account) => account.password_reset_ms))}`;
  const limits: [LimitName, string][] = [
    ["sign_in_address", network],
    ["sign_in_pair", `${subject} ${network}`],
    ["sign_in_account", subject],
  ];
  const spent: typeof limits = [];
  const forgive = async (): Promise<void> => void (await Promise.all(spent.map((limit) => refund(app, ...limit))));
  // Spent before the test, so that guesses sent at once can't outrun the count. A refused guess tests nothing, so is free.
  try {
    for (const limit of limits) {
      await spend(app, ...limit);
      spent.push(limit);
    }
  } catch (error) {
    await forgive();
    throw error;
  }
  return { ...(await matchPassword(password, accounts)), forgive };
}
