-- Version 0.1.0 reads this column when it locks a workspace. So a process of it that was left running can accept, send
-- and settle nothing from here on.
ALTER TABLE "lanes" RENAME COLUMN "stopped_total_ms" TO "total_stopped_ms";
--> statement-breakpoint
CREATE TABLE "form_submissions" (
	"key_hash" "bytea" PRIMARY KEY NOT NULL,
	"sealed_answer" "bytea",
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "held_credentials" (
	"holder_hash" "bytea" NOT NULL,
	"import_id" uuid NOT NULL,
	"page" integer NOT NULL,
	"devices" integer NOT NULL,
	"sealed_devices" "bytea" NOT NULL,
	"downloaded" boolean DEFAULT false NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "held_credentials_holder_hash_import_id_page_pk" PRIMARY KEY("holder_hash","import_id","page")
);
--> statement-breakpoint
CREATE INDEX "held_credentials_expires_at_index" ON "held_credentials" USING btree ("expires_at");