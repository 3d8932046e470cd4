CREATE TABLE "portal_sessions" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"token_hash" "bytea" NOT NULL,
	"actor" text NOT NULL,
	"access" text NOT NULL,
	"embed_origin" text,
	"creator_kind" text NOT NULL,
	"creator_id" uuid,
	"created_by" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "portal_sessions_workspace_id_id_pk" PRIMARY KEY("workspace_id","id"),
	CONSTRAINT "portal_sessions_workspace_id_token_hash_unique" UNIQUE("workspace_id","token_hash")
);
--> statement-breakpoint
CREATE TABLE "portal_settings" (
	"workspace_id" uuid NOT NULL,
	"name" text,
	"logo_url" text,
	"color" text,
	CONSTRAINT "portal_settings_workspace_id_pk" PRIMARY KEY("workspace_id")
);
--> statement-breakpoint
ALTER TABLE "destinations" ADD COLUMN "portal" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "destinations" ADD COLUMN "listed_device_types" text;--> statement-breakpoint
ALTER TABLE "sweeps" ADD COLUMN "portal" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "portal_sessions" ADD CONSTRAINT "portal_sessions_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "portal_settings" ADD CONSTRAINT "portal_settings_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "portal_sessions_expires_at_index" ON "portal_sessions" USING btree ("expires_at");