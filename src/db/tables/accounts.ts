import {
  boolean,
  check,
  doublePrecision,
  index,
  integer,
  pgTable,
  primaryKey,
  text,
  unique,
  uuid,
} from "drizzle-orm/pg-core";
import { bytes, createdAt, epochMs, jsonText, oneOf, randomId, time } from "./columns.ts";

export const MEMBER_ROLES = ["owner", "admin", "viewer"] as const;
export const KEY_ROLES = ["admin", "viewer", "publisher"] as const;

/** Limits and the mark of deletion are in `workspace_state`, where the lock reads them. */
export const workspaces = pgTable("workspaces", {
  id: randomId(),
  name: text().notNull(),
  import_credentials: boolean().notNull().default(false),
  reading_retention_seconds: integer()
    .notNull()
    .default(30 * 86_400),
  created_at: createdAt(),
});

export const inWorkspace = () =>
  uuid()
    .notNull()
    .references(() => workspaces.id, { onDelete: "cascade" });

/** An account is an email address together with a password, so several may share an address. */
export const users = pgTable(
  "users",
  {
    id: randomId(),
    /** In lower case. */
    email: text().notNull(),
    /** Who says that the address is this person's. Null for an account that only an invitation made. */
    email_vouched_by: text({ enum: ["operator"] }),
    password_hash: text().notNull(),
    /** When the operator last set or reset the password. The sign-in limits start afresh then. */
    password_reset_ms: epochMs().notNull().default(0),
    is_operator: boolean().notNull().default(false),
    /** The workspace that the next sign-in opens, while the user is its member. */
    last_workspace_id: uuid(),
    /** Null follows the browser. */
    time_zone: text(),
    /** Failed sign-ins since the last summary of them, and the address of the latest. */
    unreported_failures: integer().notNull().default(0),
    failure_address: text(),
    failures_reported_ms: epochMs().notNull().default(0),
    created_at: createdAt(),
  },
  (t) => [unique().on(t.email, t.password_hash)],
);

const ofUser = () => uuid().references(() => users.id, { onDelete: "cascade" });

export const memberships = pgTable(
  "memberships",
  {
    workspace_id: inWorkspace(),
    user_id: ofUser().notNull(),
    role: text({ enum: MEMBER_ROLES }).notNull(),
    created_at: createdAt(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.user_id] }),
    index().on(t.user_id),
    check("memberships_role", oneOf(t.role, MEMBER_ROLES)),
  ],
);

export const sessions = pgTable(
  "sessions",
  {
    token_hash: bytes().primaryKey(),
    user_id: ofUser().notNull(),
    /** The workspace that the console shows. */
    workspace_id: uuid().references(() => workspaces.id, { onDelete: "set null" }),
    created_at: createdAt(),
    expires_at: time().notNull(),
  },
  (t) => [index().on(t.user_id)],
);

export const oneTimeTokens = pgTable("one_time_tokens", {
  id: randomId(),
  token_hash: bytes().notNull().unique(),
  purpose: text({ enum: ["setup", "invitation", "sign_in", "reset"] }).notNull(),
  workspace_id: uuid().references(() => workspaces.id, { onDelete: "cascade" }),
  /** Whom the link signs in. For an invitation, who made it. */
  user_id: ofUser(),
  email: text(),
  role: text({ enum: MEMBER_ROLES }),
  created_at: createdAt(),
  expires_at: time().notNull(),
});

export const apiKeys = pgTable(
  "api_keys",
  {
    id: randomId(),
    workspace_id: inWorkspace(),
    name: text().notNull(),
    role: text({ enum: KEY_ROLES }).notNull(),
    key_hash: bytes().notNull().unique(),
    /** The key's last characters, to tell keys apart. */
    hint: text().notNull(),
    /** The user or key that it was shown to, as the audit log names them. */
    creator_id: uuid(),
    creator_label: text(),
    created_at: createdAt(),
  },
  (t) => [index().on(t.workspace_id), check("api_keys_role", oneOf(t.role, KEY_ROLES))],
);

export const ACTOR_KINDS = ["user", "api_key", "operator", "system"] as const;

export const audit = pgTable(
  "audit",
  {
    workspace_id: uuid().notNull(),
    /** Also the ID of the `waybill.audit.*` event. */
    id: uuid().notNull(),
    action: text().notNull(),
    actor_kind: text({ enum: ACTOR_KINDS }).notNull(),
    actor_id: uuid(),
    actor_label: text().notNull(),
    target_type: text().notNull(),
    target_id: uuid(),
    details: jsonText<Record<string, unknown>>().notNull(),
    created_at: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.workspace_id, t.id] })],
);

export const requestBuckets = pgTable("request_buckets", {
  key: text().primaryKey(),
  tokens: doublePrecision().notNull(),
  updated_ms: epochMs().notNull(),
});
