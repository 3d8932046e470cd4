ALTER TABLE "credentials" ADD COLUMN "newest_reading_ms" bigint;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "newest_position" bigint;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "newest_version" bigint;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "top_position" bigint;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "top_version" bigint;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "clock_value" double precision;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "clock_unit" text;--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "clock_received_ms" double precision;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "late" boolean;--> statement-breakpoint
ALTER TABLE "readings" ADD COLUMN "time_source" text;--> statement-breakpoint
ALTER TABLE "readings" ADD COLUMN "late" boolean;--> statement-breakpoint
-- Starts each device's order from its stored readings, so that a buffered reading is known as late right after the
-- upgrade. Times that version 0.1.0 believed although they were over five minutes ahead are passed over.
UPDATE credentials SET
  newest_reading_ms = newest.reading_ms, newest_position = newest.position, newest_version = newest.position,
  top_position = used.position, top_version = used.position
FROM devices d
CROSS JOIN LATERAL (
  SELECT r.reading_ms, c.wire_id,
    (c.generation::bigint << 40) + e.sequence * 256 + get_byte(uuid_send(e.id), 14) AS position
  FROM (
    SELECT reading_ms, event_id FROM readings WHERE workspace_id = d.workspace_id AND device_id = d.id
    ORDER BY reading_ms DESC, event_id DESC LIMIT 1000) r
  JOIN events e ON e.workspace_id = d.workspace_id AND e.id = r.event_id
  JOIN credentials c ON c.wire_id = e.wire_id AND c.workspace_id = d.workspace_id AND c.device_id = d.id
  WHERE e.time_source = 'time_field'
    AND r.reading_ms <= ('x' || left(replace(e.id::text, '-', ''), 12))::bit(48)::bigint + 300000
  ORDER BY r.reading_ms DESC, r.event_id DESC LIMIT 1) newest
CROSS JOIN LATERAL (
  SELECT greatest(newest.position, max((generation::bigint << 40) + highest_sequence * 256 + 255)) AS position
  FROM credentials WHERE workspace_id = d.workspace_id AND device_id = d.id AND highest_sequence >= 0) used
WHERE credentials.wire_id = newest.wire_id
  AND EXISTS (SELECT FROM slots WHERE profile_id = d.profile_id AND strpos(definition, '"time_field":{') > 0);
