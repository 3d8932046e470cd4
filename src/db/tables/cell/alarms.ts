import { type SQL, sql } from "drizzle-orm";
import { boolean, index, integer, pgTable, primaryKey, smallint, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { DAY_MS } from "../../../platform/time.ts";
import { count, createdAt, epochMs, jsonText } from "../columns.ts";
import type { Rule } from "../rules.ts";
import { inWorkspace } from "./live.ts";

export const ALARM_REASONS = ["condition", "no_data"] as const;
export const NO_DATA_CAUSES = ["offline", "refused"] as const;
export const CLEAR_REASONS = [
  "recovered",
  "data_resumed",
  "out_of_scope",
  "device_disabled",
  "device_deleted",
  "rule_disabled",
  "rule_deleted",
] as const;

export const alarmRules = pgTable(
  "alarm_rules",
  {
    workspace_id: inWorkspace(),
    id: uuid().notNull(),
    name: text().notNull(),
    enabled: boolean().notNull(),
    when: jsonText<Rule>().notNull(),
    for_seconds: integer().notNull(),
    clear_when: jsonText<Rule>(),
    clear_for_seconds: integer().notNull(),
    remind_seconds: integer(),
    severity: smallint().notNull(),
    no_data: boolean().notNull(),
    profile_id: uuid(),
    device_tags: jsonText<Record<string, string>>(),
    /** Rises with each edit that voids the waits under way. */
    revision: count(),
    /** After an edit, its open alarms from this device on have yet to follow it. */
    review_from: uuid(),
    /** The row goes once its open alarms are closed. */
    deleted: boolean().notNull().default(false),
    created_at: createdAt(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    index("alarm_rules_review").on(t.review_from).where(sql`${t.review_from} is not null`),
  ],
);

/** An alarm's ID holds the time that it was raised. These are the few whose excursion reaches over a day from that. */
export const IS_DRAWN_OUT: SQL = sql.raw(
  `(ended_ms is null or ended_ms - raised_ms > ${DAY_MS} or raised_ms - started_ms > ${DAY_MS})`,
);

/** An alarm outlives its rule and its device. It holds none of a reading's values: those are in its events. */
export const alarms = pgTable(
  "alarms",
  {
    workspace_id: uuid().notNull(),
    id: uuid().notNull(),
    rule_id: uuid().notNull(),
    rule_name: text().notNull(),
    severity: smallint().notNull(),
    device_id: uuid().notNull(),
    reason: text({ enum: ALARM_REASONS }).notNull(),
    cause: text({ enum: NO_DATA_CAUSES }),
    late: boolean().notNull(),
    /** The `resource.version` of its last event. */
    version: integer().notNull(),
    /** These two are by the readings' own times. */
    started_ms: epochMs().notNull(),
    ended_ms: epochMs(),
    raised_ms: epochMs().notNull(),
    cleared_ms: epochMs(),
    clear_reason: text({ enum: CLEAR_REASONS }),
    /** The readings that raised and cleared it. Erasing one erases the alarm's events too. */
    reading_id: uuid(),
    clear_reading_id: uuid(),
    /** The time of its last event, and of its next reminder if it is to have one. */
    notified_ms: epochMs().notNull(),
    remind_ms: epochMs(),
    reminders: count(),
    acknowledged_ms: epochMs(),
    acknowledged_by: text(),
    note: text(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    uniqueIndex("alarms_open_once")
      .on(t.workspace_id, t.device_id, t.rule_id, t.reason)
      .where(sql`${t.cleared_ms} is null`),
    index("alarms_open").on(t.workspace_id, t.id).where(sql`${t.cleared_ms} is null`),
    index("alarms_drawn_out").on(t.workspace_id, t.id).where(IS_DRAWN_OUT),
    index("alarms_device").on(t.workspace_id, t.device_id, t.id),
    index("alarms_rule").on(t.rule_id, t.id),
    index("alarms_remind").on(t.remind_ms).where(sql`${t.remind_ms} is not null`),
    index("alarms_cleared").on(t.cleared_ms).where(sql`${t.cleared_ms} is not null`),
  ],
);
