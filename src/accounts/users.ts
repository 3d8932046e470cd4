import { eq } from "drizzle-orm";
import * as v from "valibot";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { memberships, users } from "../db/tables/accounts.ts";
import { transaction } from "../db/transaction.ts";
import { notFound } from "../platform/errors.ts";
import { type Ledger, withLedger } from "../queue/ledger.ts";
import type { Actor } from "./actor.ts";
import { type AuditDetails, recordAudit } from "./audit.ts";

export type User = typeof users.$inferSelect;

export const Email = v.pipe(
  v.string(),
  v.trim(),
  v.maxLength(254),
  v.rfcEmail("must be an email address"),
  v.toLowerCase(),
);

export async function findUser(db: Queries, email: string): Promise<User | undefined> {
  const [user] = await db.select().from(users).where(eq(users.email, email.toLowerCase()));
  return user;
}

export async function requireUser(db: Queries, email: string): Promise<User> {
  const user = await findUser(db, email);
  if (!user) throw notFound("user");
  return user;
}

type Person = Pick<User, "id" | "email">;
type Author = Pick<Actor, "kind" | "id" | "label">;

export const COMMAND_LINE: Author = { kind: "operator", id: null, label: "Command line" };

export function authorOf({ id, email }: Person): Author {
  return { kind: "user", id, label: email };
}

/** Records something about a user's account in each workspace that the ledger holds. */
export function auditAccount(
  ledger: Ledger,
  user: Person,
  action: string,
  details: AuditDetails,
  author: Author = authorOf(user),
): void {
  for (const workspace_id of ledger.workspaces.keys()) {
    recordAudit(ledger, { ...author, workspace_id }, action, { type: "user", id: user.id }, details);
  }
}

/**
 * One transaction under the locks of all of a user's workspaces, and of the one that they are joining.
 * Workspaces are always locked ahead of users, sessions and links, so these can't deadlock.
 */
export function inWorkspacesOf<Result>(
  app: App,
  { email, joining }: { email: string; joining?: string },
  work: (ledger: Ledger) => Promise<Result>,
): Promise<Result> {
  return transaction(app.db, async (tx) => {
    const rows = await tx
      .select({ id: memberships.workspace_id })
      .from(memberships)
      .innerJoin(users, eq(users.id, memberships.user_id))
      .where(eq(users.email, email));
    const workspaceIds = rows.map((row) => row.id).concat(joining ?? []);
    return withLedger(app, tx, { workspaceIds }, work);
  });
}
