import { and, eq, gt, sql } from "drizzle-orm";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { memberships, sessions, users, workspaces } from "../db/tables/accounts.ts";
import { notFound } from "../platform/errors.ts";
import type { Ledger } from "../queue/ledger.ts";
import type { Actor, MemberRole, Operator } from "./actor.ts";
import { hashToken, newToken } from "./tokens.ts";
import { auditAccount, inWorkspacesOf, type User } from "./users.ts";

const SESSION_MS = 14 * 86_400_000;

/** What the browser keeps in its cookie. */
export type SignedIn = { token: string; expires_at: Date };

export type Session = {
  token_hash: Buffer;
  user: Pick<User, "id" | "email" | "is_operator">;
  workspaces: { id: string; name: string; role: MemberRole }[];
  /** The user in the workspace that they chose, or else their first. Null for a member of none. */
  actor: Actor | null;
  operator: Operator | null;
};

type Arrival = {
  method: "password" | "password_change" | "link" | "reset" | "invitation" | "setup";
  address: string;
  workspace_id?: string;
};

export async function openSession(
  ledger: Ledger,
  user: Pick<User, "id" | "email">,
  { method, address, workspace_id }: Arrival,
): Promise<SignedIn> {
  const token = newToken();
  const expires_at = new Date(ledger.nowMs + SESSION_MS);
  await ledger.tx.insert(sessions).values({ token_hash: hashToken(token), user_id: user.id, workspace_id, expires_at });
  auditAccount(ledger, user, "user.signed_in", { method, address });
  return { token, expires_at };
}

export async function endSessions(db: Queries, userId: string): Promise<void> {
  await db.delete(sessions).where(eq(sessions.user_id, userId));
}

export async function readSession(app: App, token: string): Promise<Session | null> {
  const token_hash = hashToken(token);
  const rows = await app.db
    .select({
      user: { id: users.id, email: users.email, is_operator: users.is_operator },
      chosen: sessions.workspace_id,
      workspace: { id: workspaces.id, name: workspaces.name },
      role: memberships.role,
    })
    .from(sessions)
    .innerJoin(users, eq(users.id, sessions.user_id))
    .leftJoin(memberships, eq(memberships.user_id, users.id))
    .leftJoin(workspaces, eq(workspaces.id, memberships.workspace_id))
    .where(and(eq(sessions.token_hash, token_hash), gt(sessions.expires_at, sql`waybill_now()`)))
    .orderBy(memberships.created_at, memberships.workspace_id);
  if (!rows[0]) return null;

  const { user, chosen } = rows[0];
  const own = rows.flatMap(({ workspace, role }) => (workspace && role ? { ...workspace, role } : []));
  const current = own.find(({ id }) => id === chosen) ?? own[0];
  const who = { id: user.id, label: user.email };
  return {
    token_hash,
    user,
    workspaces: own,
    actor: current ? { ...who, kind: "user", workspace_id: current.id, role: current.role } : null,
    operator: user.is_operator ? who : null,
  };
}

export async function switchWorkspace(app: App, session: Session, workspaceId: string): Promise<void> {
  if (!session.workspaces.some(({ id }) => id === workspaceId)) throw notFound("workspace");
  await app.db.update(sessions).set({ workspace_id: workspaceId }).where(eq(sessions.token_hash, session.token_hash));
}

export function signOut(app: App, { user, token_hash }: Session, address: string): Promise<void> {
  return inWorkspacesOf(app, user, async (ledger) => {
    const ended = await ledger.tx.delete(sessions).where(eq(sessions.token_hash, token_hash)).returning();
    if (ended.length > 0) auditAccount(ledger, user, "user.signed_out", { address });
  });
}
