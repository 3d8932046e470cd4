DROP INDEX "deliveries_error";--> statement-breakpoint
DROP INDEX "deliveries_attempts";--> statement-breakpoint
ALTER TABLE "lane_settings" ADD COLUMN "event_types" text NOT NULL DEFAULT '["*","waybill.*"]';--> statement-breakpoint
ALTER TABLE "lane_settings" ADD COLUMN "device_id" uuid;--> statement-breakpoint
UPDATE "lane_settings" SET "event_types" = d."event_types", "device_id" = d."device_id" FROM "destinations" d WHERE d."id" = "destination_id";--> statement-breakpoint
ALTER TABLE "lane_settings" ALTER COLUMN "event_types" DROP DEFAULT;--> statement-breakpoint
CREATE INDEX CONCURRENTLY "deliveries_error_category" ON "deliveries" USING btree ("destination_id","error_category","id" NULLS FIRST) WHERE "deliveries"."error_category" is not null;--> statement-breakpoint
CREATE INDEX CONCURRENTLY "deliveries_rare_attempts" ON "deliveries" USING btree ("destination_id","rare_attempts","id" NULLS FIRST) WHERE "deliveries"."rare_attempts" is not null;--> statement-breakpoint
CREATE INDEX "events_device_other" ON "events" USING btree ("workspace","labels","position") WHERE "events"."labels" is not null and "events"."type" is not null;