CREATE TABLE "event_types" (
	"workspace_id" uuid NOT NULL,
	"name" text NOT NULL,
	"description" text NOT NULL,
	"schema" text,
	"example" text,
	"enforce" boolean DEFAULT false NOT NULL,
	"ocsf" text,
	"updated_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "event_types_workspace_id_name_pk" PRIMARY KEY("workspace_id","name")
);
--> statement-breakpoint
CREATE TABLE "platform_catalogue" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"version" uuid NOT NULL,
	CONSTRAINT "platform_catalogue_one_row" CHECK ("platform_catalogue"."id")
);
--> statement-breakpoint
CREATE TABLE "platform_event_types" (
	"name" text NOT NULL,
	"description" text NOT NULL,
	"schema" text,
	"example" text,
	"enforce" boolean DEFAULT false NOT NULL,
	"ocsf" text,
	"updated_at" timestamp (3) with time zone DEFAULT waybill_now() NOT NULL,
	CONSTRAINT "platform_event_types_name_pk" PRIMARY KEY("name")
);
--> statement-breakpoint
CREATE TABLE "responses" (
	"workspace_id" uuid NOT NULL,
	"id" uuid NOT NULL,
	"content" text NOT NULL,
	CONSTRAINT "responses_workspace_id_id_pk" PRIMARY KEY("workspace_id","id")
);
--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "response_id" uuid;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "catalogue_version" uuid;--> statement-breakpoint
ALTER TABLE "event_types" ADD CONSTRAINT "event_types_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;