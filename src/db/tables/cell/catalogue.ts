import { sql } from "drizzle-orm";
import { boolean, check, pgTable, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import { createdAt, jsonText } from "../columns.ts";
import { inWorkspace } from "./live.ts";

// Publishing reads all three tables under a workspace's lock, so the platform's two are in the cell as well.

export type OcsfClass = { class_uid: number; activity_id: number };

const entryColumns = () => ({
  name: text().notNull(),
  description: text().notNull(),
  /** Both are JSON as it was given, with its digits and key order. */
  schema: text(),
  example: text(),
  enforce: boolean().notNull().default(false),
  ocsf: jsonText<OcsfClass>(),
  updated_at: createdAt(),
});

/** A workspace's own entries. Each hides the platform's entry of the same name. */
export const eventTypes = pgTable("event_types", { workspace_id: inWorkspace(), ...entryColumns() }, (t) => [
  primaryKey({ columns: [t.workspace_id, t.name] }),
]);

/** The entries that every workspace has. */
export const platformEventTypes = pgTable("platform_event_types", entryColumns(), (t) => [
  primaryKey({ columns: [t.name] }),
]);

/** No row until the platform has a catalogue. `version` changes with any of its entries. */
export const platformCatalogue = pgTable(
  "platform_catalogue",
  { id: boolean().primaryKey().default(true), version: uuid().notNull() },
  (t) => [check("platform_catalogue_one_row", sql`${t.id}`)],
);
