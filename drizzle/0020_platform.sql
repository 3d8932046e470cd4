CREATE TABLE "alert_outbox" (
	"workspace_id" uuid NOT NULL,
	"event_id" uuid NOT NULL,
	"type" text NOT NULL,
	"severity" smallint NOT NULL,
	"payload" text NOT NULL,
	CONSTRAINT "alert_outbox_workspace_id_event_id_pk" PRIMARY KEY("workspace_id","event_id")
);
--> statement-breakpoint
CREATE TABLE "platform_grants" (
	"id" uuid PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"role" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "platform_keys" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"key_hash" "bytea" NOT NULL,
	"name" text NOT NULL,
	"role" text NOT NULL,
	"hint" text NOT NULL,
	"created_by" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"revoked" boolean DEFAULT false NOT NULL,
	CONSTRAINT "platform_keys_key_hash_unique" UNIQUE("key_hash")
);
--> statement-breakpoint
ALTER TABLE "workspaces" ADD COLUMN "external_id" text;--> statement-breakpoint
ALTER TABLE "workspaces" ADD COLUMN "receives_alerts" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "external_id" text;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "private_networks" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "device_labels" ADD COLUMN "workspace_external_id" text;--> statement-breakpoint
ALTER TABLE "sweeps" ADD COLUMN "override_cycle_limit" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "alert_outbox" ADD CONSTRAINT "alert_outbox_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "workspaces_receives_alerts" ON "workspaces" USING btree ("receives_alerts") WHERE "workspaces"."receives_alerts";--> statement-breakpoint
ALTER TABLE "workspaces" ADD CONSTRAINT "workspaces_external_id_unique" UNIQUE("external_id");--> statement-breakpoint
-- Set-up made the first operator and their workspace in one transaction.
UPDATE "workspace_state" SET "private_networks" = true WHERE "workspace_id" = (
	SELECT w."id" FROM "workspaces" w
	JOIN "memberships" m ON m."workspace_id" = w."id"
	JOIN "users" u ON u."id" = m."user_id" AND u."is_operator"
	WHERE w."created_at" BETWEEN u."created_at" - interval '1 second' AND u."created_at" + interval '5 seconds'
	ORDER BY w."created_at" LIMIT 1);
