import { sql } from "drizzle-orm";
import { boolean, index, integer, pgTable, primaryKey, smallint, text, unique, uuid } from "drizzle-orm/pg-core";
import { bytes, count, createdAt, jsonText, position, time } from "../columns.ts";

/** One accepted request. Its answer is kept, so that a repeat can be given the same. */
export const actions = pgTable(
  "actions",
  {
    workspace_id: uuid().notNull(),
    id: uuid().notNull(),
    request_id: uuid().notNull(),
    action: text({ enum: ["retry", "replay", "cancel", "sweep", "backfill", "erasure"] }).notNull(),
    actor_label: text().notNull(),
    digest: bytes().notNull(),
    answer: jsonText<Record<string, unknown>>().notNull(),
    created_at: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.workspace_id, t.id] }), unique().on(t.workspace_id, t.request_id)],
);

/** What an action or a sweep did to one delivery, for its trace. */
export const deliveryActions = pgTable(
  "delivery_actions",
  {
    workspace_id: uuid().notNull(),
    delivery_id: uuid().notNull(),
    /** The action's ID, or the sweep's. */
    action_id: uuid().notNull(),
    action: text({ enum: ["retry", "replay", "cancel", "sweep", "auto_recover", "backfill"] }).notNull(),
    actor_label: text().notNull(),
    /** The cycle that it began or ended. */
    cycle: smallint().notNull(),
    created_at: createdAt(),
  },
  (t) => [primaryKey({ columns: [t.workspace_id, t.delivery_id, t.action_id] })],
);

export const sweeps = pgTable(
  "sweeps",
  {
    workspace_id: uuid().notNull(),
    id: uuid().notNull(),
    status: text({ enum: ["running", "completed", "stopped"] })
      .notNull()
      .default("running"),
    filter: jsonText<Record<string, unknown>>().notNull(),
    include_skipped: boolean().notNull().default(false),
    override_cycle_limit: boolean().notNull().default(false),
    /** Begun in the portal, so it takes only what the portal sees. */
    portal: boolean().notNull().default(false),
    /** Set when a closing breaker began the sweep: it takes what ran out of attempts or time since then. */
    outage_from: time(),
    actor_label: text().notNull(),
    /** The last delivery that it has dealt with. */
    cursor: uuid(),
    /** Null until the first step of an automatic sweep has counted it. */
    total: integer(),
    queued: count(),
    /** Left unsent, because their destination's rule excludes them. */
    skipped: count(),
    waiting_for_room: boolean().notNull().default(false),
    created_at: createdAt(),
    finished_at: time(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    index("sweeps_running").on(t.id).where(sql`${t.status} = 'running'`),
  ],
);

export const backfills = pgTable(
  "backfills",
  {
    workspace_id: uuid().notNull(),
    id: uuid().notNull(),
    destination_id: uuid().notNull(),
    status: text({ enum: ["running", "completed", "stopped"] })
      .notNull()
      .default("running"),
    accepted_from: time().notNull(),
    accepted_to: time().notNull(),
    /** It has yet to look at the log from `cursor` on and below `log_until`. */
    cursor: position(),
    log_until: position(),
    /** When the last event that it has dealt with was accepted. */
    reached: time(),
    /** Null if there were too many to count beforehand. */
    total: integer(),
    queued: count(),
    waiting_for_room: boolean().notNull().default(false),
    actor_label: text().notNull(),
    created_at: createdAt(),
    finished_at: time(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    index("backfills_running").on(t.id).where(sql`${t.status} = 'running'`),
  ],
);

export const erasures = pgTable(
  "erasures",
  {
    workspace_id: uuid().notNull(),
    id: uuid().notNull(),
    status: text({ enum: ["running", "completed"] })
      .notNull()
      .default("running"),
    resource_type: text(),
    /** It is one of the values to erase, so it is cleared once the resource's events have all been found. */
    resource_id: text(),
    /** The resource's events have yet to be looked for from `cursor` on and below `log_until`. */
    cursor: position(),
    log_until: position(),
    /** Of a device, the `device_labels` below this number are erased. */
    labels_until: count(),
    /** Events that are still to be erased, or to be gone over again once a request that carries them has ended. */
    pending_ids: jsonText<string[]>().notNull(),
    not_found: jsonText<string[]>().notNull(),
    events: count(),
    kept_readings: count(),
    deliveries_ended: count(),
    actor_label: text().notNull(),
    created_at: createdAt(),
    finished_at: time(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace_id, t.id] }),
    index("erasures_running").on(t.id).where(sql`${t.status} = 'running'`),
  ],
);
