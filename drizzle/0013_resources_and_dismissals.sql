ALTER TABLE "deliveries" ADD COLUMN "dismissed_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "resource_type" text;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "resource_id" text;--> statement-breakpoint
ALTER TABLE "events" ADD COLUMN "key_id" uuid;--> statement-breakpoint
CREATE INDEX "deliveries_open_failures" ON "deliveries" USING btree ("destination_id","id" NULLS FIRST) WHERE "deliveries"."undelivered" = 'failed' and "deliveries"."dismissed_at" is null;--> statement-breakpoint
CREATE INDEX "events_resource" ON "events" USING btree ("workspace","resource_id","position") WHERE "events"."resource_id" is not null;--> statement-breakpoint
CREATE INDEX "events_resource_type" ON "events" USING btree ("workspace","resource_type","position") WHERE "events"."resource_type" is not null;