import { pgTable, primaryKey, uuid } from "drizzle-orm/pg-core";
import { bytes, wide } from "../columns.ts";

/** Keeps wire IDs unique in the installation, and finds each one's row of `credentials`. */
export const wireIds = pgTable("wire_ids", {
  wire_id: wide().primaryKey(),
  workspace_id: uuid().notNull(),
  device_id: uuid().notNull(),
});

/** Outlives the workspace, since a credential may be imported again into any other. */
export const retiredCredentials = pgTable(
  "retired_credentials",
  { wire_id: wide().notNull(), fingerprint: bytes().notNull(), highest_sequence: wide().notNull() },
  (t) => [primaryKey({ columns: [t.wire_id, t.fingerprint] })],
);
