-- Rows that are updated in place need room on their page, or each update also writes to every index.
ALTER TABLE workspace_state SET (fillfactor = 10, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
--> statement-breakpoint
ALTER TABLE lanes SET (fillfactor = 10, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
--> statement-breakpoint
-- A backward scan meets a row's newest version first only if its versions' entries have not been merged.
ALTER INDEX workspace_state_pkey SET (deduplicate_items = off);
--> statement-breakpoint
ALTER INDEX lanes_workspace_id_destination_id_pk SET (deduplicate_items = off);
--> statement-breakpoint
ALTER INDEX lanes_scheduled SET (deduplicate_items = off);
--> statement-breakpoint
ALTER TABLE credentials SET (fillfactor = 60, autovacuum_analyze_scale_factor = 2);
--> statement-breakpoint
ALTER TABLE request_buckets SET (fillfactor = 25);
--> statement-breakpoint
ALTER TABLE deliveries SET (fillfactor = 47);
--> statement-breakpoint
-- Truncation is off because it takes a lock that stops claims.
ALTER TABLE queue SET (fillfactor = 42, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000, autovacuum_vacuum_cost_delay = 0, autovacuum_analyze_threshold = 500000, vacuum_truncate = false);
--> statement-breakpoint
-- History turns over as fast as it comes. At the default pace its vacuums fall behind and keep the queue's waiting.
ALTER TABLE payloads SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE events SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE readings SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE deliveries SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
ALTER TABLE attempts SET (autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000, autovacuum_analyze_scale_factor = 1, vacuum_truncate = false);
--> statement-breakpoint
-- These are only ever compared for equality, which the C collation does fastest.
ALTER TABLE deliveries ALTER protocol TYPE text COLLATE "C", ALTER event_type TYPE text COLLATE "C", ALTER correlation_id TYPE text COLLATE "C";
--> statement-breakpoint
-- Every API request writes here. Losing the counts in a crash only refills the buckets, so no request waits for a flush.
ALTER TABLE request_buckets SET UNLOGGED;
