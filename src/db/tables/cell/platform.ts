import { boolean, pgTable, primaryKey, smallint, text, uuid } from "drizzle-orm/pg-core";
import { bytes, createdAt, randomId } from "../columns.ts";
import { inWorkspace } from "./live.ts";

export const PLATFORM_ROLES = ["admin", "publisher"] as const;

/** Shared. A revoked key's row is also the outbox of its revocation: it stays until no cell has the key's grant. */
export const platformKeys = pgTable("platform_keys", {
  id: randomId(),
  key_hash: bytes().notNull().unique(),
  name: text().notNull(),
  role: text({ enum: PLATFORM_ROLES }).notNull(),
  /** The key's last characters, to tell keys apart. */
  hint: text().notNull(),
  created_by: text().notNull(),
  created_at: createdAt(),
  revoked: boolean().notNull().default(false),
});

/** A cell's copy of the platform keys. A key is valid only while it is here, where a locked workspace can check it. */
export const platformGrants = pgTable("platform_grants", {
  id: uuid().primaryKey(),
  name: text().notNull(),
  role: text({ enum: PLATFORM_ROLES }).notNull(),
});

/** A cell's alerts that have yet to be copied to the workspace that receives all alerts. */
export const alertOutbox = pgTable(
  "alert_outbox",
  {
    workspace_id: inWorkspace(),
    event_id: uuid().notNull(),
    type: text().notNull(),
    severity: smallint().notNull(),
    /** As JSON. */
    payload: text().notNull(),
  },
  (t) => [primaryKey({ columns: [t.workspace_id, t.event_id] })],
);
