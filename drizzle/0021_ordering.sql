ALTER TABLE "destinations" ADD COLUMN "ordering" text DEFAULT 'none' NOT NULL;--> statement-breakpoint
ALTER TABLE "lanes" ADD COLUMN "realign_after" uuid;--> statement-breakpoint
ALTER TABLE "queue" ADD COLUMN "resource" double precision;--> statement-breakpoint
ALTER TABLE "queue" ADD COLUMN "position" double precision;--> statement-breakpoint
CREATE INDEX "queue_line" ON "queue" USING btree ("resource","destination_id","position") WHERE "queue"."resource" > 0;