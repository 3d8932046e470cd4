ALTER TABLE "users" DROP CONSTRAINT "users_email_unique";--> statement-breakpoint
ALTER TABLE "api_keys" ADD COLUMN "creator_id" uuid;--> statement-breakpoint
ALTER TABLE "api_keys" ADD COLUMN "creator_label" text;--> statement-breakpoint
ALTER TABLE "users" ADD COLUMN "email_vouched_by" text;--> statement-breakpoint
ALTER TABLE "users" ADD COLUMN "password_reset_ms" double precision DEFAULT 0 NOT NULL;--> statement-breakpoint
ALTER TABLE "users" ADD COLUMN "last_workspace_id" uuid;--> statement-breakpoint
ALTER TABLE "users" ADD COLUMN "time_zone" text;--> statement-breakpoint
ALTER TABLE "users" ADD CONSTRAINT "users_email_password_hash_unique" UNIQUE("email","password_hash");--> statement-breakpoint
-- The audit log tells whom the operator added, and who made each key, for as far back as it goes.
UPDATE "users" SET "email_vouched_by" = 'operator' WHERE "is_operator" OR "id" IN (
  SELECT "target_id" FROM "audit" WHERE "action" IN ('member.added', 'member.updated') AND "actor_kind" = 'operator');--> statement-breakpoint
UPDATE "api_keys" k SET "creator_id" = a."actor_id", "creator_label" = a."actor_label" FROM "audit" a
WHERE a."workspace_id" = k."workspace_id" AND a."action" = 'api_key.created' AND a."target_id" = k."id";
