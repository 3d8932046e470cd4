-- Unicode's default order, with digits read as numbers. A server that was built without ICU keeps the order of bytes.
DO $$ BEGIN
  CREATE COLLATION waybill_names (provider = icu, locale = 'und-u-kn-true');
EXCEPTION WHEN feature_not_supported THEN
  CREATE COLLATION waybill_names FROM "C";
END $$;--> statement-breakpoint
DROP INDEX "devices_name";--> statement-breakpoint
ALTER TABLE "credentials" ADD COLUMN "spent_bootstrap_hash" "bytea";--> statement-breakpoint
ALTER TABLE "devices" ADD COLUMN "bootstrap_refused_ms" double precision;--> statement-breakpoint
ALTER TABLE "devices" ADD COLUMN "bootstrap_refused_wire_id" bigint;--> statement-breakpoint
ALTER TABLE "refusals" ADD COLUMN "reused_wire_id" bigint;--> statement-breakpoint
CREATE INDEX "devices_name" ON "devices" USING btree ("workspace_id",("name" collate waybill_names),"id") WHERE "devices"."name" <> '';--> statement-breakpoint
UPDATE "refusals" SET "reused_wire_id" = "wire_id" WHERE "reason" = 'conflict';
