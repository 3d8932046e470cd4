import { and, eq, gt, lte, type SQL, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { NOW_MS } from "../db/connection.ts";
import { users } from "../db/tables/shared/accounts.ts";
import { auditAccount, homeOf, inWorkspaces, type User } from "./users.ts";

const SUMMARY_MS = 60_000;

const summaryIsDue = and(
  gt(users.unreported_failures, 0),
  lte(users.failures_reported_ms, sql`${NOW_MS} - ${SUMMARY_MS}`),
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
 * Counts a wrong password for the accounts that it was tried on. The first failure is reported at once. Those of the
 * next minute are reported together after it.
 */
export async function countFailedSignIn(app: App, tried: SQL, address: string): Promise<void> {
  app.log.info({ address }, "wrong password");
  await app.db
    .update(users)
    .set({ unreported_failures: sql`${users.unreported_failures} + 1`, failure_address: address })
    .where(and(tried, IS_MEMBER));
  await summariseFailedSignIns(app, tried);
}

export async function summariseFailedSignIns(app: App, only?: SQL): Promise<void> {
  const due = await app.db.select().from(users).where(and(summaryIsDue, only)).limit(500);
  for (const account of due) await summarise(app, account);
}
