import { index, pgTable, primaryKey, text, unique, uuid } from "drizzle-orm/pg-core";
import { bytes, createdAt, time } from "../columns.ts";
import { ACTOR_KINDS } from "./access.ts";
import { inWorkspace } from "./live.ts";

export const PORTAL_ACCESS = ["manage", "view"] as const;

/** A session's token begins with its workspace's ID, so no shared row is needed to find it. */
export const portalSessions = pgTable(
  "portal_sessions",
  {
    workspace_id: inWorkspace(),
    id: uuid().notNull(),
    token_hash: bytes().notNull(),
    /** The customer, as the product names them. */
    actor: text().notNull(),
    access: text({ enum: PORTAL_ACCESS }).notNull(),
    embed_origin: text(),
    /** The key or user that made it. The session holds only while they are an admin. */
    creator_kind: text({ enum: ACTOR_KINDS }).notNull(),
    creator_id: uuid(),
    created_by: text().notNull(),
    created_at: createdAt(),
    expires_at: time().notNull(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    unique().on(t.workspace_id, t.token_hash),
    index().on(t.expires_at),
  ],
);

/** A workspace's own look for its portal. Null follows the installation's. */
export const portalSettings = pgTable(
  "portal_settings",
  { workspace_id: inWorkspace(), name: text(), logo_url: text(), color: text() },
  (t) => [primaryKey({ columns: [t.workspace_id] })],
);
