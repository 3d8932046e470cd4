CREATE TABLE "cleared_records" (
	"workspace" integer NOT NULL,
	"era" integer NOT NULL,
	"until_position" bigint NOT NULL,
	CONSTRAINT "cleared_records_workspace_era_pk" PRIMARY KEY("workspace","era")
);
--> statement-breakpoint
ALTER TABLE "periods" ADD COLUMN "newest_ms" double precision;
--> statement-breakpoint
ALTER TABLE events_100000 SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE payloads_100000 SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE postings_100000 SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE outcomes_100000 SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false, fillfactor = 85);
