ALTER TABLE "attempts" ADD COLUMN "probe" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "attempts" ADD COLUMN "stale_connection" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "failing_delivery_id" uuid;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "failed_probes" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "breaker_alert_ms" double precision;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "breaker_alerted" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "exhausted_since_ms" double precision;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "dead_probe_ms" double precision;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "batch_size" smallint;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "success_size" smallint;--> statement-breakpoint
ALTER TABLE "queue" ADD COLUMN "probes" smallint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "queue" ADD COLUMN "is_recovery" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "queue" ADD COLUMN "dead_reason" text;--> statement-breakpoint
-- A destination with the siem preset keeps its fixed pause. `auto_recover` stays as each destination has it.
UPDATE "destinations" SET
	"retry" = ("retry"::jsonb || '{"statuses": []}')::text,
	"breaker" = ("breaker"::jsonb || jsonb_build_object('first_probe_seconds',
		CASE WHEN "retry"::jsonb ->> 'preset' = 'siem' THEN "breaker"::jsonb -> 'pause_seconds' ELSE '5' END))::text;--> statement-breakpoint
-- An outage under way has had its alert, and what it made fail is still owed its automatic cycle.
UPDATE "lanes" SET
	"breaker_alerted" = "breaker_until_ms" IS NOT NULL,
	"exhausted_since_ms" = "failing_since_ms",
	"dead_probe_ms" = "failing_since_ms",
	"ready_ms" = least("ready_ms", "failing_since_ms")
WHERE "failing_since_ms" IS NOT NULL;
