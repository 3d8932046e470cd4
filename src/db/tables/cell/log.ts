import { sql } from "drizzle-orm";
import { bit, index, integer, pgTable, primaryKey, smallint, text, uuid } from "drizzle-orm/pg-core";
import { bytes, epochMs, wide } from "../columns.ts";

// The log. docs/architecture.md describes how these tables fit together.
//
// Keys start with `workspace`, which is `workspace_state.number`. PostgreSQL fills an index of many growing runs to 90%
// only if its keys have at most 16 bytes, and to 50% otherwise.
// `events`, `payloads`, `postings` and `outcomes` are partitioned by position, which Drizzle can't declare: their
// migration does.

/** At most about a day of the log, with a partition of each partitioned table. New events go to the highest. */
export const periods = pgTable("periods", {
  number: integer().primaryKey(),
  /** In trusted time. */
  opened_ms: epochMs().notNull(),
  /** When its latest event was accepted, or 0 if it has none. Null while events may still be added. */
  newest_ms: epochMs(),
});

/** Columns are ordered by alignment, so that a row has no padding. */
export const events = pgTable(
  "events",
  {
    position: wide().notNull(),
    /** A reading's own time. */
    reading_ms: wide(),
    workspace: integer().notNull(),
    /** The `device_labels` of its device, as they were at acceptance. */
    labels: integer(),
    envelope_bytes: integer().notNull(),
    /** An index into PROTOCOLS. */
    protocol: smallint().notNull(),
    /** Holds the time of acceptance. */
    id: uuid().notNull(),
    /** Which lanes queued it and which skipped it. See `events/lane-set.ts`. */
    lanes: bytes().notNull(),
    mac: bytes().notNull(),
    /** A reading's place on the wire and what was decided about it. See `events/reading.ts`. */
    origin: bytes(),
    /** A reading's packed record, until its terms end. Other events have a row in `payloads`. */
    record: bytes(),
    /** Both are null for readings, whose type is fixed and whose correlation ID is part of `id`. */
    type: text(),
    correlation_id: text(),
    /** Both are null for readings, whose resource is their device. */
    resource_type: text(),
    resource_id: text(),
    /** The API key that published it. */
    key_id: uuid(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace, t.position] }),
    index("events_device").on(t.workspace, t.labels, t.position).where(sql`${t.labels} is not null`),
    index("events_device_other")
      .on(t.workspace, t.labels, t.position)
      .where(sql`${t.labels} is not null and ${t.type} is not null`),
    index("events_reading").on(t.workspace, t.labels, t.reading_ms).where(sql`${t.record} is not null`),
    index("events_type").on(t.workspace, t.type, t.position).where(sql`${t.type} is not null`),
    index("events_correlation")
      .on(t.workspace, t.correlation_id, t.position)
      .where(sql`${t.correlation_id} is not null`),
    index("events_resource").on(t.workspace, t.resource_id, t.position).where(sql`${t.resource_id} is not null`),
    index("events_resource_type")
      .on(t.workspace, t.resource_type, t.position)
      .where(sql`${t.resource_type} is not null`),
  ],
);

/** Envelopes that are stored as text. They have a table of their own because their term is shorter. */
export const payloads = pgTable(
  "payloads",
  { position: wide().notNull(), workspace: integer().notNull(), envelope: text().notNull() },
  (t) => [primaryKey({ columns: [t.workspace, t.position] })],
);

/** Finds positions by ID, and so by time. Within an era, IDs rise with positions. */
export const blocks = pgTable(
  "blocks",
  {
    block: wide().notNull(),
    workspace: integer().notNull(),
    era: integer().notNull(),
    first_id: uuid().notNull(),
  },
  (t) => [primaryKey({ columns: [t.workspace, t.era, t.first_id] })],
);

/** An inverted index over blocks: some event of the block has this term. See `events/lane-set.ts`. */
export const postings = pgTable(
  "postings",
  { block: wide().notNull(), workspace: integer().notNull(), term: integer().notNull() },
  (t) => [primaryKey({ columns: [t.workspace, t.term, t.block] })],
);

/** The deliveries of one lane and block that succeeded at their first attempt. */
export const outcomes = pgTable(
  "outcomes",
  {
    block: wide().notNull(),
    workspace: integer().notNull(),
    lane: integer().notNull(),
    /** One bit for each position of the block. */
    delivered: bit({ dimensions: 64 }).notNull(),
    /** The requests that carried them. See `history/packed-attempts.ts`. */
    attempts: bytes().notNull(),
  },
  (t) => [primaryKey({ columns: [t.workspace, t.lane, t.block] })],
);

/** What envelopes say about a device. A row never changes: a renamed or retagged device gets a new one. */
export const deviceLabels = pgTable(
  "device_labels",
  {
    workspace: integer().notNull(),
    number: integer().notNull(),
    device_id: uuid().notNull(),
    /** Its slots decode the device's records. */
    profile_id: uuid(),
    name: text().notNull(),
    external_id: text(),
    workspace_external_id: text(),
    /** See `StoredTags`. */
    tags: text(),
  },
  (t) => [
    primaryKey({ columns: [t.workspace, t.number] }),
    index().on(t.device_id, t.workspace),
    // The workspace is the outer key, so its tags share no entries with another's.
    index("device_labels_tags")
      .using("gin", sql`(('{"' || ${t.workspace}::text || '":' || ${t.tags} || '}')::jsonb) jsonb_path_ops`)
      .where(sql`${t.tags} is not null`),
  ],
);

/** What a lane number meant from a position on, until the number's next row. */
export const laneSettings = pgTable(
  "lane_settings",
  {
    workspace: integer().notNull(),
    lane: integer().notNull(),
    from_position: wide().notNull(),
    destination_id: uuid().notNull(),
    /** The format and its options. */
    rendering: text().notNull(),
    /** The rule as JSON. */
    rule: text(),
    /** What it subscribed to, with the types as JSON. Searches skip the spans that can hold no match. */
    event_types: text().notNull(),
    device_id: uuid(),
  },
  (t) => [primaryKey({ columns: [t.workspace, t.lane, t.from_position] })],
);

/** One row. Cleaning moves these times of acceptance before it removes anything below them. */
export const cleaning = pgTable("cleaning", {
  id: integer().primaryKey().default(1),
  payloads_before_ms: epochMs().notNull().default(0),
  history_before_ms: epochMs().notNull().default(0),
});

/** How far the records of an era's readings have been cleared, where they expire before their events. */
export const clearedRecords = pgTable(
  "cleared_records",
  { workspace: integer().notNull(), era: integer().notNull(), until_position: wide().notNull() },
  (t) => [primaryKey({ columns: [t.workspace, t.era] })],
);
