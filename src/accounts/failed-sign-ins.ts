import { and, eq, gt, lte, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { NOW_MS } from "../db/connection.ts";
import { users } from "../db/tables/accounts.ts";
import { auditAccount, inWorkspacesOf } from "./users.ts";

const SUMMARY_MS = 60_000;

const summaryIsDue = and(
  gt(users.unreported_failures, 0),
  lte(users.failures_reported_ms, sql`${NOW_MS} - ${SUMMARY_MS}`),
);

function summarise(app: App, email: string): Promise<void> {
  return inWorkspacesOf(app, { email }, async (ledger) => {
    const [user] = await ledger.tx
      .select()
      .from(users)
      .where(and(eq(users.email, email), summaryIsDue))
      .for("no key update");
    if (!user) return;
    await ledger.tx
      .update(users)
      .set({ unreported_failures: 0, failures_reported_ms: ledger.nowMs })
      .where(eq(users.email, email));
    auditAccount(ledger, user, "user.sign_in_failed", {
      count: user.unreported_failures,
      address: user.failure_address,
    });
  });
}

/** The first failure is reported at once. Those of the next minute are counted, and reported together after it. */
export async function countFailedSignIn(app: App, email: string, address: string): Promise<void> {
  const [row] = await app.db
    .update(users)
    .set({ unreported_failures: sql`${users.unreported_failures} + 1`, failure_address: address })
    .where(eq(users.email, email))
    .returning({ isDue: sql<boolean>`${summaryIsDue}` });
  if (row?.isDue) await summarise(app, email);
}

export async function summariseFailedSignIns(app: App): Promise<void> {
  for (const { email } of await app.db.select({ email: users.email }).from(users).where(summaryIsDue).limit(500)) {
    await summarise(app, email);
  }
}
