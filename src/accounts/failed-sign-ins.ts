/**
 * A wrong password does not say which account of an email address was meant, and any owner can make an account under
 * another person's address. So an account that nobody vouched for holds its failures back until a sign-in shows whose
 * they were, or until they are too many for typing errors. The rule is the same whether or not the address has other
 * accounts, or the log would reveal that it has.
 */
import { and, eq, gt, gte, inArray, isNotNull, isNull, lte, or, type SQL, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { NOW_MS, type Queries } from "../db/connection.ts";
import { users } from "../db/tables/shared/accounts.ts";
import { auditAccount, homeOf, inWorkspaces, type Person, type User } from "./users.ts";

const SUMMARY_MS = 60_000;
const GUESSING_FROM = 10;

/** An account that nobody vouched for has a `failure_address` only while its failures are held back. */
const summaryIsDue = and(
  gt(users.unreported_failures, 0),
  lte(users.failures_reported_ms, sql`${NOW_MS} - ${SUMMARY_MS}`),
  or(isNotNull(users.email_vouched_by), isNull(users.failure_address), gte(users.unreported_failures, GUESSING_FROM)),
);

const IS_MEMBER = sql`exists (select from user_workspaces m where m.user_id = users.id)`;

/** The entry goes to the workspace that the sign-in would have opened. */
async function summarise(app: App, account: User): Promise<void> {
  const home = await homeOf(app.db, account);
  await inWorkspaces(app, [home], async (ledger) => {
    const [user] = await ledger.tx
      .select()
      .from(users)
      .where(and(eq(users.id, account.id), summaryIsDue))
      .for("no key update");
    if (!user) return;
    await ledger.tx
      .update(users)
      .set({ unreported_failures: 0, failures_reported_ms: ledger.nowMs })
      .where(eq(users.id, user.id));
    // An owner can make an account under another person's email, and must not learn from a typo where that person is.
    const address = user.email_vouched_by ? user.failure_address : undefined;
    auditAccount(ledger, home, user, "user.sign_in_failed", { count: user.unreported_failures, address });
  });
}

/**
 * Counts a wrong password for the accounts that it was tried on: `userId`, or else all of the email address.
 * The first failure that is not held back is reported at once. Those of the next minute are reported together after it.
 */
export async function countFailedSignIn(app: App, email: string, address: string, userId?: string): Promise<void> {
  app.log.info({ address }, "wrong password");
  const tried = userId ? eq(users.id, userId) : eq(users.email, email);
  await app.db
    .update(users)
    .set({
      unreported_failures: sql`${users.unreported_failures} + 1`,
      failure_address: userId ? sql`case when ${users.email_vouched_by} is not null then ${address} end` : address,
    })
    .where(and(tried, IS_MEMBER));
  await summariseFailedSignIns(app, tried);
}

/** The failures held back from the client that now signs in were meant for this account, and for no other. */
export async function attributeFailedSignIns(tx: Queries, { id, email }: Person, address: string): Promise<void> {
  // Skips locked rows, since two accounts of one email address may sign in at once, each holding its own.
  const held = tx
    .select({ id: users.id })
    .from(users)
    .where(and(eq(users.email, email), isNull(users.email_vouched_by), eq(users.failure_address, address)))
    .for("no key update", { skipLocked: true });
  await tx
    .update(users)
    .set({
      unreported_failures: sql`case when ${users.id} = ${id} then ${users.unreported_failures} else 0 end`,
      failure_address: null,
    })
    .where(inArray(users.id, held));
}

export async function summariseFailedSignIns(app: App, only?: SQL): Promise<void> {
  const due = await app.db.select().from(users).where(and(summaryIsDue, only)).limit(500);
  for (const account of due) await summarise(app, account);
}
