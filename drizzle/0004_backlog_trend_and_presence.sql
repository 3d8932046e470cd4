ALTER TABLE "lanes" ADD COLUMN "presence" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "trend_ms" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "trend_backlog" integer DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "behind_alert_level" smallint DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "workspace_state" ADD COLUMN "presence" integer DEFAULT 0 NOT NULL;