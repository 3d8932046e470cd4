CREATE TABLE "backfills" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"destination_id" uuid NOT NULL,
	"status" text DEFAULT 'running' NOT NULL,
	"accepted_from" timestamp (3) with time zone NOT NULL,
	"accepted_to" timestamp (3) with time zone NOT NULL,
	"cursor" double precision DEFAULT 0 NOT NULL,
	"log_until" double precision DEFAULT 0 NOT NULL,
	"reached" timestamp (3) with time zone,
	"total" integer,
	"queued" integer DEFAULT 0 NOT NULL,
	"waiting_for_room" boolean DEFAULT false NOT NULL,
	"actor_label" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"finished_at" timestamp (3) with time zone,
	CONSTRAINT "backfills_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "erasures" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"status" text DEFAULT 'running' NOT NULL,
	"resource_type" text,
	"resource_id" text,
	"cursor" double precision DEFAULT 0 NOT NULL,
	"log_until" double precision DEFAULT 0 NOT NULL,
	"labels_until" integer DEFAULT 0 NOT NULL,
	"pending_ids" text NOT NULL,
	"not_found" text NOT NULL,
	"events" integer DEFAULT 0 NOT NULL,
	"kept_readings" integer DEFAULT 0 NOT NULL,
	"deliveries_ended" integer DEFAULT 0 NOT NULL,
	"actor_label" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"finished_at" timestamp (3) with time zone,
	CONSTRAINT "erasures_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
ALTER TABLE "deliveries" ADD COLUMN "backfill_mac" "bytea";--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "payload_retention_seconds" integer;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "own_payloads_before_ms" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "has_erased_keys" boolean DEFAULT false NOT NULL;--> statement-breakpoint
CREATE INDEX "backfills_running" ON "backfills" USING btree ("id") WHERE "backfills"."status" = 'running';--> statement-breakpoint
CREATE INDEX "erasures_running" ON "erasures" USING btree ("id") WHERE "erasures"."status" = 'running';