CREATE TABLE "clock" (
	"id" smallint PRIMARY KEY DEFAULT 1 NOT NULL,
	"seen_ms" double precision NOT NULL,
	"trusted_ms" double precision NOT NULL,
	"jumps" text DEFAULT '[]' NOT NULL,
	"peak_ms" double precision DEFAULT 0 NOT NULL,
	CONSTRAINT "clock_one_row" CHECK ("clock"."id" = 1)
);
--> statement-breakpoint
CREATE TABLE "clock_rewinds" (
	"id" integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY (sequence name "clock_rewinds_id_seq" INCREMENT BY 1 MINVALUE 1 MAXVALUE 2147483647 START WITH 1 CACHE 1),
	"workspace_id" uuid,
	"by_ms" double precision NOT NULL,
	"from_ms" double precision NOT NULL
);
