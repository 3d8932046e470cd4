import { pgTable, primaryKey, smallint, text, uuid } from "drizzle-orm/pg-core";
import { PLATFORM_ROLES } from "../shared/platform.ts";
import { inWorkspace } from "./live.ts";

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
