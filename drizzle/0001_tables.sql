CREATE TABLE "api_keys" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"workspace_id" uuid NOT NULL,
	"name" text NOT NULL,
	"role" text NOT NULL,
	"key_hash" "bytea" NOT NULL,
	"hint" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "api_keys_key_hash_unique" UNIQUE("key_hash"),
	CONSTRAINT "api_keys_role" CHECK ("api_keys"."role" in ('admin', 'viewer', 'publisher'))
);
--> statement-breakpoint
CREATE TABLE "audit" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"action" text NOT NULL,
	"actor_kind" text NOT NULL,
	"actor_id" uuid,
	"actor_label" text NOT NULL,
	"target_type" text NOT NULL,
	"target_id" uuid,
	"details" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "audit_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "memberships" (
	"workspace_id" uuid NOT NULL,
	"user_id" uuid NOT NULL,
	"role" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "memberships_workspace_id_user_id_pk" PRIMARY KEY("workspace_id","user_id"),
	CONSTRAINT "memberships_role" CHECK ("memberships"."role" in ('owner', 'admin', 'viewer'))
);
--> statement-breakpoint
CREATE TABLE "one_time_tokens" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"token_hash" "bytea" NOT NULL,
	"purpose" text NOT NULL,
	"workspace_id" uuid,
	"user_id" uuid,
	"email" text,
	"role" text,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "one_time_tokens_token_hash_unique" UNIQUE("token_hash")
);
--> statement-breakpoint
CREATE TABLE "request_buckets" (
	"key" text PRIMARY KEY NOT NULL,
	"tokens" double precision NOT NULL,
	"updated_ms" double precision NOT NULL
);
--> statement-breakpoint
CREATE TABLE "sessions" (
	"token_hash" "bytea" PRIMARY KEY NOT NULL,
	"user_id" uuid NOT NULL,
	"workspace_id" uuid,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "users" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"email" text NOT NULL,
	"password_hash" text NOT NULL,
	"is_operator" boolean DEFAULT false NOT NULL,
	"unreported_failures" integer DEFAULT 0 NOT NULL,
	"failure_address" text,
	"failures_reported_ms" double precision DEFAULT 0 NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "users_email_unique" UNIQUE("email")
);
--> statement-breakpoint
CREATE TABLE "workspaces" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"name" text NOT NULL,
	"import_credentials" boolean DEFAULT false NOT NULL,
	"reading_retention_seconds" integer DEFAULT 2592000 NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "attempts" (
	"workspace_id" uuid NOT NULL,
	"delivery_id" uuid NOT NULL,
	"started_at" timestamp (3) with time zone NOT NULL,
	"next_attempt_at" timestamp (3) with time zone,
	"batch_id" uuid,
	"number" integer NOT NULL,
	"elapsed_ms" integer,
	"cycle" smallint NOT NULL,
	"http_status" smallint,
	"batch_size" smallint,
	"outcome" text NOT NULL,
	"error_category" text,
	CONSTRAINT "attempts_workspace_id_delivery_id_number_pk" PRIMARY KEY("workspace_id","delivery_id","number")
);
--> statement-breakpoint
CREATE TABLE "deliveries" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"destination_id" uuid NOT NULL,
	"device_id" uuid,
	"finished_at" timestamp (3) with time zone,
	"attempt_count" integer DEFAULT 0 NOT NULL,
	"cycle_attempt_count" integer DEFAULT 0 NOT NULL,
	"cycle" smallint DEFAULT 1 NOT NULL,
	"manual_cycles" smallint DEFAULT 0 NOT NULL,
	"auto_recovered" boolean DEFAULT false NOT NULL,
	"status" text NOT NULL,
	"error_category" text,
	"terminal_reason" text,
	"protocol" text NOT NULL,
	"event_type" text NOT NULL,
	"correlation_id" text,
	"rendering" text NOT NULL,
	"skipped_by" text,
	"mac" "bytea" NOT NULL,
	"undelivered" text GENERATED ALWAYS AS (case when "deliveries"."status" in ('failed', 'cancelled') then "deliveries"."status" end) STORED,
	"rare_attempts" integer GENERATED ALWAYS AS (case when "deliveries"."attempt_count" > 1
        or ("deliveries"."attempt_count" = 0 and "deliveries"."status" in ('failed', 'cancelled'))
        then "deliveries"."attempt_count" end) STORED,
	CONSTRAINT "deliveries_workspace_id_id_pk" PRIMARY KEY("workspace_id","id"),
	CONSTRAINT "deliveries_failure_has_reason" CHECK (("deliveries"."status" = 'failed') = ("deliveries"."terminal_reason" is not null)),
	CONSTRAINT "deliveries_finished" CHECK (("deliveries"."status" = 'pending') = ("deliveries"."finished_at" is null))
);
--> statement-breakpoint
CREATE TABLE "events" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"device_id" uuid,
	"reading_ms" bigint,
	"wire_id" bigint,
	"sequence" bigint,
	"slot" smallint,
	"time_source" text,
	"protocol" text NOT NULL,
	"type" text NOT NULL,
	"correlation_id" text,
	CONSTRAINT "events_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "idempotency_keys" (
	"workspace_id" uuid NOT NULL,
	"key" text NOT NULL,
	"event_id" uuid NOT NULL,
	"digest" "bytea" NOT NULL,
	CONSTRAINT "idempotency_keys_workspace_id_key_pk" PRIMARY KEY("workspace_id","key")
);
--> statement-breakpoint
CREATE TABLE "payloads" (
	"workspace_id" uuid NOT NULL,
	"event_id" uuid NOT NULL,
	"envelope" text NOT NULL,
	CONSTRAINT "payloads_workspace_id_event_id_pk" PRIMARY KEY("workspace_id","event_id")
);
--> statement-breakpoint
CREATE TABLE "readings" (
	"workspace_id" uuid NOT NULL,
	"device_id" uuid NOT NULL,
	"reading_ms" bigint NOT NULL,
	"event_id" uuid NOT NULL,
	"content" text NOT NULL,
	CONSTRAINT "readings_workspace_id_device_id_reading_ms_event_id_pk" PRIMARY KEY("workspace_id","device_id","reading_ms","event_id")
);
--> statement-breakpoint
CREATE TABLE "destinations" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"workspace_id" uuid NOT NULL,
	"name" text NOT NULL,
	"url" text NOT NULL,
	"enabled" boolean DEFAULT true NOT NULL,
	"event_types" text NOT NULL,
	"device_id" uuid,
	"rule" text,
	"record_skipped" boolean DEFAULT true NOT NULL,
	"auto_recover" boolean DEFAULT false NOT NULL,
	"format" text NOT NULL,
	"splunk" text,
	"retry" text NOT NULL,
	"limits" text NOT NULL,
	"breaker" text NOT NULL,
	"batch" text NOT NULL,
	"tls" text,
	"sealed_secret" "bytea" NOT NULL,
	"sealed_previous_secret" "bytea",
	"overlap_until_ms" double precision,
	"auth_type" text,
	"sealed_auth" "bytea",
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"removed_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "captures" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"device_id" uuid NOT NULL,
	"wire_id" bigint NOT NULL,
	"sequence" bigint NOT NULL,
	"slot" smallint NOT NULL,
	"frame_bytes" smallint NOT NULL,
	"source" text NOT NULL,
	"result" text NOT NULL,
	"received_ms" double precision NOT NULL,
	"authenticated_ms" double precision NOT NULL,
	"decoded_ms" double precision,
	CONSTRAINT "captures_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "credentials" (
	"wire_id" bigint PRIMARY KEY NOT NULL,
	"serial" integer GENERATED ALWAYS AS IDENTITY (sequence name "credentials_serial_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"workspace_id" uuid NOT NULL,
	"device_id" uuid NOT NULL,
	"generation" integer DEFAULT 0 NOT NULL,
	"sealed_root" "bytea" NOT NULL,
	"bootstrap_hash" "bytea",
	"expires_ms" double precision,
	"floor_sequence" bigint DEFAULT -1 NOT NULL,
	"highest_sequence" bigint DEFAULT -1 NOT NULL,
	"digests" "bytea" DEFAULT ''::bytea NOT NULL,
	"last_seen_ms" double precision,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deleted_devices" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"next_generation" integer DEFAULT 0 NOT NULL,
	"presence_version" integer DEFAULT 0 NOT NULL,
	"deleted_ms" double precision NOT NULL,
	CONSTRAINT "deleted_devices_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "devices" (
	"workspace_id" uuid NOT NULL,
	"id" uuid DEFAULT gen_random_uuid() NOT NULL,
	"profile_id" uuid NOT NULL,
	"name" text NOT NULL,
	"external_id" text,
	"enabled" boolean DEFAULT true NOT NULL,
	"expected_interval_seconds" integer,
	"offline" boolean DEFAULT false NOT NULL,
	"presence_version" integer DEFAULT 0 NOT NULL,
	"capture_from_ms" double precision,
	"capture_until_ms" double precision,
	"capture_frames_left" integer DEFAULT 0 NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "devices_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
CREATE TABLE "profiles" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"workspace_id" uuid NOT NULL,
	"name" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "refusals" (
	"workspace_id" uuid NOT NULL,
	"device_id" uuid NOT NULL,
	"reason" text NOT NULL,
	"wire_id" bigint NOT NULL,
	"sequence" bigint NOT NULL,
	"slot" smallint NOT NULL,
	"frame_bytes" smallint NOT NULL,
	"refused_ms" double precision NOT NULL,
	"heard_ms" double precision,
	CONSTRAINT "refusals_workspace_id_device_id_pk" PRIMARY KEY("workspace_id","device_id")
);
--> statement-breakpoint
CREATE TABLE "retired_credentials" (
	"wire_id" bigint NOT NULL,
	"fingerprint" "bytea" NOT NULL,
	"highest_sequence" bigint NOT NULL,
	CONSTRAINT "retired_credentials_wire_id_fingerprint_pk" PRIMARY KEY("wire_id","fingerprint")
);
--> statement-breakpoint
CREATE TABLE "slots" (
	"workspace_id" uuid NOT NULL,
	"profile_id" uuid NOT NULL,
	"slot" smallint NOT NULL,
	"definition" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "slots_profile_id_slot_pk" PRIMARY KEY("profile_id","slot"),
	CONSTRAINT "slots_number" CHECK ("slots"."slot" between 0 and 15)
);
--> statement-breakpoint
CREATE TABLE "destination_minutes" (
	"workspace_id" uuid NOT NULL,
	"destination_id" uuid NOT NULL,
	"minute_ms" double precision NOT NULL,
	"queued" integer DEFAULT 0 NOT NULL,
	"skipped" integer DEFAULT 0 NOT NULL,
	"delivered" integer DEFAULT 0 NOT NULL,
	"failed" integer DEFAULT 0 NOT NULL,
	"failed_attempts" integer DEFAULT 0 NOT NULL,
	"unknown_attempts" integer DEFAULT 0 NOT NULL,
	CONSTRAINT "destination_minutes_workspace_id_minute_ms_destination_id_pk" PRIMARY KEY("workspace_id","minute_ms","destination_id")
);
--> statement-breakpoint
CREATE TABLE "lanes" (
	"workspace_id" uuid NOT NULL,
	"destination_id" uuid NOT NULL,
	"backlog" integer DEFAULT 0 NOT NULL,
	"reserved" integer DEFAULT 0 NOT NULL,
	"tests_waiting" integer DEFAULT 0 NOT NULL,
	"leases" text DEFAULT '[]' NOT NULL,
	"due_ms" double precision,
	"ready_ms" double precision,
	"scheduled" boolean GENERATED ALWAYS AS ("lanes"."ready_ms" is not null) STORED,
	"token_ms" double precision DEFAULT 0 NOT NULL,
	"paused" boolean DEFAULT false NOT NULL,
	"held_until_ms" double precision,
	"failures_in_row" integer DEFAULT 0 NOT NULL,
	"failing_since_ms" double precision,
	"breaker_until_ms" double precision,
	"last_success_ms" double precision,
	"success_began_ms" double precision,
	"last_error_category" text,
	"last_http_status" smallint,
	"stopped_total_ms" double precision DEFAULT 0 NOT NULL,
	"stopped_since_ms" double precision,
	"unreported_failures" integer DEFAULT 0 NOT NULL,
	"failure_alert_ms" double precision,
	"tally_ms" double precision DEFAULT 0 NOT NULL,
	"tally" text DEFAULT '{}' NOT NULL,
	CONSTRAINT "lanes_workspace_id_destination_id_pk" PRIMARY KEY("workspace_id","destination_id"),
	CONSTRAINT "lanes_counters" CHECK ("lanes"."reserved" between 0 and "lanes"."backlog" and "lanes"."tests_waiting" >= 0)
);
--> statement-breakpoint
CREATE TABLE "queue" (
	"workspace_id" uuid NOT NULL,
	"delivery_id" uuid NOT NULL,
	"destination_id" uuid NOT NULL,
	"due_ms" double precision NOT NULL,
	"lease_id" uuid,
	"first_attempt_ms" double precision,
	"deadline_ms" double precision,
	"attempts" integer DEFAULT 0 NOT NULL,
	"envelope_bytes" integer NOT NULL,
	"spent" smallint DEFAULT 0 NOT NULL,
	"batch_limit" smallint,
	"is_alert" boolean DEFAULT false NOT NULL,
	"rendering" text NOT NULL,
	"mac" "bytea" NOT NULL,
	CONSTRAINT "queue_workspace_id_delivery_id_pk" PRIMARY KEY("workspace_id","delivery_id")
);
--> statement-breakpoint
CREATE TABLE "workspace_minutes" (
	"workspace_id" uuid NOT NULL,
	"minute_ms" double precision NOT NULL,
	"events" integer NOT NULL,
	CONSTRAINT "workspace_minutes_workspace_id_minute_ms_pk" PRIMARY KEY("workspace_id","minute_ms")
);
--> statement-breakpoint
CREATE TABLE "workspace_state" (
	"workspace_id" uuid PRIMARY KEY NOT NULL,
	"concurrency" integer DEFAULT 8 NOT NULL,
	"rate_per_second" double precision DEFAULT 200 NOT NULL,
	"max_pending" integer DEFAULT 100000 NOT NULL,
	"outage_reserve" integer,
	"deleted_at" timestamp (3) with time zone,
	"routing_version" uuid DEFAULT gen_random_uuid() NOT NULL,
	"backlog" integer DEFAULT 0 NOT NULL,
	"reserved" integer DEFAULT 0 NOT NULL,
	"in_flight" integer DEFAULT 0 NOT NULL,
	"token_ms" double precision DEFAULT 0 NOT NULL,
	"backlog_alerted" boolean DEFAULT false NOT NULL,
	"tally_ms" double precision DEFAULT 0 NOT NULL,
	"tally_events" integer DEFAULT 0 NOT NULL,
	CONSTRAINT "workspace_state_counters" CHECK ("workspace_state"."reserved" between 0 and "workspace_state"."backlog" and "workspace_state"."in_flight" >= 0)
);
--> statement-breakpoint
CREATE TABLE "heartbeats" (
	"process_id" uuid PRIMARY KEY NOT NULL,
	"host" text NOT NULL,
	"roles" text[] NOT NULL,
	"started_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"seen_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "installation" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"sealed_keys" "bytea" NOT NULL,
	"listening_since" timestamp (3) with time zone,
	"listening_until" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "installation_one_row" CHECK ("installation"."id")
);
--> statement-breakpoint
CREATE TABLE "actions" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"request_id" uuid NOT NULL,
	"action" text NOT NULL,
	"actor_label" text NOT NULL,
	"digest" "bytea" NOT NULL,
	"answer" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "actions_workspace_id_id_pk" PRIMARY KEY("workspace_id","id"),
	CONSTRAINT "actions_workspace_id_request_id_unique" UNIQUE("workspace_id","request_id")
);
--> statement-breakpoint
CREATE TABLE "delivery_actions" (
	"workspace_id" uuid NOT NULL,
	"delivery_id" uuid NOT NULL,
	"action_id" uuid NOT NULL,
	"action" text NOT NULL,
	"actor_label" text NOT NULL,
	"cycle" smallint NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "delivery_actions_workspace_id_delivery_id_action_id_pk" PRIMARY KEY("workspace_id","delivery_id","action_id")
);
--> statement-breakpoint
CREATE TABLE "sweeps" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"status" text DEFAULT 'running' NOT NULL,
	"filter" text NOT NULL,
	"include_skipped" boolean DEFAULT false NOT NULL,
	"outage_from" timestamp (3) with time zone,
	"actor_label" text NOT NULL,
	"cursor" uuid,
	"total" integer,
	"queued" integer DEFAULT 0 NOT NULL,
	"skipped" integer DEFAULT 0 NOT NULL,
	"waiting_for_room" boolean DEFAULT false NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"finished_at" timestamp (3) with time zone,
	CONSTRAINT "sweeps_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
ALTER TABLE "api_keys" ADD CONSTRAINT "api_keys_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memberships" ADD CONSTRAINT "memberships_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memberships" ADD CONSTRAINT "memberships_user_id_users_id_fk" FOREIGN KEY ("user_id") REFERENCES "public"."users"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "one_time_tokens" ADD CONSTRAINT "one_time_tokens_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "one_time_tokens" ADD CONSTRAINT "one_time_tokens_user_id_users_id_fk" FOREIGN KEY ("user_id") REFERENCES "public"."users"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "sessions" ADD CONSTRAINT "sessions_user_id_users_id_fk" FOREIGN KEY ("user_id") REFERENCES "public"."users"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "sessions" ADD CONSTRAINT "sessions_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE set null ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "destinations" ADD CONSTRAINT "destinations_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "deleted_devices" ADD CONSTRAINT "deleted_devices_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "devices" ADD CONSTRAINT "devices_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "devices" ADD CONSTRAINT "devices_profile_id_profiles_id_fk" FOREIGN KEY ("profile_id") REFERENCES "public"."profiles"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "profiles" ADD CONSTRAINT "profiles_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "slots" ADD CONSTRAINT "slots_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "slots" ADD CONSTRAINT "slots_profile_id_profiles_id_fk" FOREIGN KEY ("profile_id") REFERENCES "public"."profiles"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD CONSTRAINT "workspace_state_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "api_keys_workspace_id_index" ON "api_keys" USING btree ("workspace_id");--> statement-breakpoint
CREATE INDEX "memberships_user_id_index" ON "memberships" USING btree ("user_id");--> statement-breakpoint
CREATE INDEX "sessions_user_id_index" ON "sessions" USING btree ("user_id");--> statement-breakpoint
CREATE INDEX "deliveries_destination" ON "deliveries" USING btree ("destination_id","protocol","id" NULLS FIRST) WHERE "deliveries"."destination_id" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_device" ON "deliveries" USING btree ("device_id","id" NULLS FIRST) WHERE "deliveries"."device_id" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_type" ON "deliveries" USING btree ("workspace_id","event_type","id" NULLS FIRST) WHERE "deliveries"."protocol" <> 'secure-v2';--> statement-breakpoint
CREATE INDEX "deliveries_correlation" ON "deliveries" USING btree ("workspace_id","correlation_id","id" NULLS FIRST) WHERE "deliveries"."correlation_id" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_undelivered" ON "deliveries" USING btree ("destination_id","undelivered","id" NULLS FIRST) WHERE "deliveries"."undelivered" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_skipped" ON "deliveries" USING btree ("destination_id",hashtextextended("skipped_by", 0),"id" NULLS FIRST) WHERE "deliveries"."skipped_by" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_error" ON "deliveries" USING btree ("workspace_id","error_category","id" NULLS FIRST) WHERE "deliveries"."error_category" is not null;--> statement-breakpoint
CREATE INDEX "deliveries_attempts" ON "deliveries" USING btree ("workspace_id","rare_attempts","id" NULLS FIRST) WHERE "deliveries"."rare_attempts" is not null;--> statement-breakpoint
CREATE INDEX "idempotency_keys_workspace_id_event_id_index" ON "idempotency_keys" USING btree ("workspace_id","event_id");--> statement-breakpoint
CREATE INDEX "destinations_workspace_id_index" ON "destinations" USING btree ("workspace_id");--> statement-breakpoint
CREATE INDEX "captures_workspace_id_device_id_id_index" ON "captures" USING btree ("workspace_id","device_id","id");--> statement-breakpoint
CREATE INDEX "credentials_workspace_id_device_id_index" ON "credentials" USING btree ("workspace_id","device_id");--> statement-breakpoint
CREATE UNIQUE INDEX "devices_external_id" ON "devices" USING btree ("workspace_id","external_id") WHERE "devices"."external_id" is not null;--> statement-breakpoint
CREATE INDEX "devices_name" ON "devices" USING btree ("workspace_id","name","id") WHERE "devices"."name" <> '';--> statement-breakpoint
CREATE INDEX "devices_profile_id_index" ON "devices" USING btree ("profile_id");--> statement-breakpoint
CREATE INDEX "profiles_workspace_id_index" ON "profiles" USING btree ("workspace_id");--> statement-breakpoint
CREATE INDEX "lanes_scheduled" ON "lanes" USING btree ("workspace_id","destination_id") WHERE "lanes"."scheduled";--> statement-breakpoint
CREATE INDEX "queue_due" ON "queue" USING btree ("destination_id","due_ms","delivery_id") WHERE "queue"."destination_id" is not null;--> statement-breakpoint
CREATE INDEX "sweeps_running" ON "sweeps" USING btree ("id") WHERE "sweeps"."status" = 'running';