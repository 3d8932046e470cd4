import { sql } from "drizzle-orm";
import { boolean, check, pgTable, text, uuid } from "drizzle-orm/pg-core";
import { bytes, createdAt, time } from "../columns.ts";

export const installation = pgTable(
  "installation",
  {
    id: boolean().primaryKey().default(true),
    /** The sealing key and the MAC key, sealed under the master key. */
    sealed_keys: bytes().notNull(),
    /** Since when some gateway has listened without a gap. Silence before that says nothing about a device. */
    listening_since: time(),
    listening_until: time(),
    created_at: createdAt(),
  },
  (t) => [check("installation_one_row", sql`${t.id}`)],
);

export const heartbeats = pgTable("heartbeats", {
  process_id: uuid().primaryKey(),
  host: text().notNull(),
  roles: text().array().notNull(),
  started_at: createdAt(),
  seen_at: createdAt(),
});
