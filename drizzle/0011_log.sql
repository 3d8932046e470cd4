ALTER TABLE events RENAME TO events_format_1;
--> statement-breakpoint
ALTER TABLE payloads RENAME TO payloads_format_1;
--> statement-breakpoint
CREATE TABLE "blocks" (
	"block" bigint NOT NULL,
	"workspace" integer NOT NULL,
	"era" integer NOT NULL,
	"first_id" uuid NOT NULL,
	CONSTRAINT "blocks_workspace_era_first_id_pk" PRIMARY KEY("workspace","era","first_id")
);
--> statement-breakpoint
CREATE TABLE "cleaning" (
	"id" integer PRIMARY KEY DEFAULT 1 NOT NULL,
	"payloads_before_ms" double precision DEFAULT 0 NOT NULL,
	"history_before_ms" double precision DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "device_labels" (
	"workspace" integer NOT NULL,
	"number" integer NOT NULL,
	"device_id" uuid NOT NULL,
	"profile_id" uuid,
	"name" text NOT NULL,
	"external_id" text,
	CONSTRAINT "device_labels_workspace_number_pk" PRIMARY KEY("workspace","number")
);
--> statement-breakpoint
CREATE TABLE "events" (
	"position" bigint NOT NULL,
	"reading_ms" bigint,
	"workspace" integer NOT NULL,
	"labels" integer,
	"envelope_bytes" integer NOT NULL,
	"protocol" smallint NOT NULL,
	"id" uuid NOT NULL,
	"lanes" "bytea" NOT NULL,
	"mac" "bytea" NOT NULL,
	"origin" "bytea",
	"record" "bytea",
	"type" text,
	"correlation_id" text,
	CONSTRAINT "events_workspace_position_pk" PRIMARY KEY("workspace","position")
) PARTITION BY RANGE ("position");
--> statement-breakpoint
CREATE TABLE "lane_settings" (
	"workspace" integer NOT NULL,
	"lane" integer NOT NULL,
	"from_position" bigint NOT NULL,
	"destination_id" uuid NOT NULL,
	"rendering" text NOT NULL,
	"rule" text,
	CONSTRAINT "lane_settings_workspace_lane_from_position_pk" PRIMARY KEY("workspace","lane","from_position")
);
--> statement-breakpoint
CREATE TABLE "outcomes" (
	"block" bigint NOT NULL,
	"workspace" integer NOT NULL,
	"lane" integer NOT NULL,
	"delivered" bit(64) NOT NULL,
	"attempts" "bytea" NOT NULL,
	CONSTRAINT "outcomes_workspace_lane_block_pk" PRIMARY KEY("workspace","lane","block")
) PARTITION BY RANGE ("block");
--> statement-breakpoint
CREATE TABLE "payloads" (
	"position" bigint NOT NULL,
	"workspace" integer NOT NULL,
	"envelope" text NOT NULL,
	CONSTRAINT "payloads_workspace_position_pk" PRIMARY KEY("workspace","position")
) PARTITION BY RANGE ("position");
--> statement-breakpoint
CREATE TABLE "periods" (
	"number" integer PRIMARY KEY NOT NULL,
	"opened_ms" double precision NOT NULL
);
--> statement-breakpoint
CREATE TABLE "postings" (
	"block" bigint NOT NULL,
	"workspace" integer NOT NULL,
	"term" integer NOT NULL,
	CONSTRAINT "postings_workspace_term_block_pk" PRIMARY KEY("workspace","term","block")
) PARTITION BY RANGE ("block");
--> statement-breakpoint
ALTER TABLE "slots" DROP CONSTRAINT "slots_profile_id_profiles_id_fk";
--> statement-breakpoint
ALTER TABLE "devices" ADD COLUMN "labels" integer;--> statement-breakpoint
ALTER TABLE "readings" ADD COLUMN "slot" smallint;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "number" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "cursor" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "log_until" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "rows_until" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "rows_version" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "rows_due_ms" double precision;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "number" integer NOT NULL GENERATED ALWAYS AS IDENTITY (sequence name "workspace_state_number_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1);--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "next_position" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "last_id" uuid;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "era" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "next_labels" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
CREATE INDEX "device_labels_device_id_workspace_index" ON "device_labels" USING btree ("device_id","workspace");--> statement-breakpoint
CREATE INDEX "events_device" ON "events" USING btree ("workspace","labels","position") WHERE "events"."labels" is not null;--> statement-breakpoint
CREATE INDEX "events_reading" ON "events" USING btree ("workspace","labels","reading_ms") WHERE "events"."record" is not null;--> statement-breakpoint
CREATE INDEX "events_type" ON "events" USING btree ("workspace","type","position") WHERE "events"."type" is not null;--> statement-breakpoint
CREATE INDEX "events_correlation" ON "events" USING btree ("workspace","correlation_id","position") WHERE "events"."correlation_id" is not null;--> statement-breakpoint
ALTER TABLE "deliveries" ALTER COLUMN "mac" DROP NOT NULL;--> statement-breakpoint
ALTER TABLE "queue" ALTER COLUMN "mac" DROP NOT NULL;
--> statement-breakpoint
-- What version 0.1.0 stored is converted by the steps in src/maintenance/upgrade, into eras 0 and 1 and the periods below
-- 100000. Lanes start above that, so its deliveries are only those that have rows.
UPDATE workspace_state SET era = 2, next_position = 429496729600000;
--> statement-breakpoint
UPDATE lanes SET number = ranked.number, rows_due_ms = due_ms
FROM (
  SELECT d.id, row_number() OVER (PARTITION BY d.workspace_id ORDER BY d.removed_at IS NOT NULL, d.created_at, d.id) - 1 AS number
  FROM lanes JOIN destinations d ON d.id = lanes.destination_id) ranked
WHERE ranked.id = lanes.destination_id;
--> statement-breakpoint
INSERT INTO lane_settings (workspace, lane, from_position, destination_id, rendering, rule)
SELECT w.number, l.number, w.next_position, d.id,
  CASE WHEN d.format = 'splunk-hec' AND d.splunk <> '{}' THEN d.format || ' ' || d.splunk ELSE d.format END, d.rule
FROM lanes l JOIN workspace_state w USING (workspace_id) JOIN destinations d ON d.id = l.destination_id;
--> statement-breakpoint
INSERT INTO cleaning DEFAULT VALUES;
--> statement-breakpoint
INSERT INTO periods VALUES (100000, floor(date_part('epoch', waybill_now()) * 1000));
--> statement-breakpoint
CREATE TABLE events_100000 PARTITION OF events FOR VALUES FROM (429496729600000) TO (429501024567296);
--> statement-breakpoint
CREATE TABLE payloads_100000 PARTITION OF payloads FOR VALUES FROM (429496729600000) TO (429501024567296);
--> statement-breakpoint
CREATE TABLE postings_100000 PARTITION OF postings FOR VALUES FROM (429496729600000) TO (429501024567296);
--> statement-breakpoint
CREATE TABLE outcomes_100000 PARTITION OF outcomes FOR VALUES FROM (429496729600000) TO (429501024567296);
