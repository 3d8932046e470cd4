CREATE TABLE "api_key_buckets" (
	"workspace_id" uuid NOT NULL,
	"key" text NOT NULL,
	"tokens" double precision NOT NULL,
	"updated_ms" double precision NOT NULL,
	CONSTRAINT "api_key_buckets_workspace_id_key_pk" PRIMARY KEY("workspace_id","key")
);
--> statement-breakpoint
CREATE TABLE "key_hashes" (
	"key_hash" "bytea" PRIMARY KEY NOT NULL,
	"workspace_id" uuid NOT NULL,
	"key_id" uuid NOT NULL
);
--> statement-breakpoint
CREATE TABLE "user_workspaces" (
	"user_id" uuid NOT NULL,
	"workspace_id" uuid NOT NULL,
	CONSTRAINT "user_workspaces_user_id_workspace_id_pk" PRIMARY KEY("user_id","workspace_id")
);
--> statement-breakpoint
CREATE TABLE "wire_ids" (
	"wire_id" bigint PRIMARY KEY NOT NULL,
	"workspace_id" uuid NOT NULL,
	"device_id" uuid NOT NULL
);
--> statement-breakpoint
ALTER TABLE "api_keys" DROP CONSTRAINT "api_keys_key_hash_unique";--> statement-breakpoint
ALTER TABLE "api_keys" DROP CONSTRAINT "api_keys_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "memberships" DROP CONSTRAINT "memberships_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "memberships" DROP CONSTRAINT "memberships_user_id_users_id_fk";
--> statement-breakpoint
ALTER TABLE "destinations" DROP CONSTRAINT "destinations_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "deleted_devices" DROP CONSTRAINT "deleted_devices_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "devices" DROP CONSTRAINT "devices_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "devices" DROP CONSTRAINT "devices_profile_id_profiles_id_fk";
--> statement-breakpoint
ALTER TABLE "profiles" DROP CONSTRAINT "profiles_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "slots" DROP CONSTRAINT "slots_workspace_id_workspaces_id_fk";
--> statement-breakpoint
ALTER TABLE "workspace_state" DROP CONSTRAINT "workspace_state_workspace_id_workspaces_id_fk";
--> statement-breakpoint
DROP INDEX "api_keys_workspace_id_index";--> statement-breakpoint
DROP INDEX "destinations_workspace_id_index";--> statement-breakpoint
DROP INDEX "credentials_workspace_id_device_id_index";--> statement-breakpoint
DROP INDEX "profiles_workspace_id_index";--> statement-breakpoint
ALTER TABLE "slots" DROP CONSTRAINT "slots_profile_id_slot_pk";--> statement-breakpoint
ALTER TABLE "api_keys" DROP CONSTRAINT "api_keys_pkey";--> statement-breakpoint
ALTER TABLE "destinations" DROP CONSTRAINT "destinations_pkey";--> statement-breakpoint
ALTER TABLE "credentials" DROP CONSTRAINT "credentials_pkey";--> statement-breakpoint
ALTER TABLE "profiles" DROP CONSTRAINT "profiles_pkey";--> statement-breakpoint
ALTER TABLE "api_keys" ADD CONSTRAINT "api_keys_workspace_id_id_pk" PRIMARY KEY("workspace_id","id");--> statement-breakpoint
ALTER TABLE "destinations" ADD CONSTRAINT "destinations_workspace_id_id_pk" PRIMARY KEY("workspace_id","id");--> statement-breakpoint
ALTER TABLE "credentials" ADD CONSTRAINT "credentials_workspace_id_device_id_wire_id_pk" PRIMARY KEY("workspace_id","device_id","wire_id");--> statement-breakpoint
ALTER TABLE "profiles" ADD CONSTRAINT "profiles_workspace_id_id_pk" PRIMARY KEY("workspace_id","id");--> statement-breakpoint
ALTER TABLE "slots" ADD CONSTRAINT "slots_workspace_id_profile_id_slot_pk" PRIMARY KEY("workspace_id","profile_id","slot");--> statement-breakpoint
ALTER TABLE "key_hashes" ADD CONSTRAINT "key_hashes_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "user_workspaces" ADD CONSTRAINT "user_workspaces_user_id_users_id_fk" FOREIGN KEY ("user_id") REFERENCES "public"."users"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "user_workspaces" ADD CONSTRAINT "user_workspaces_workspace_id_workspaces_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspaces"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "key_hashes_workspace_id_key_id_index" ON "key_hashes" USING btree ("workspace_id","key_id");--> statement-breakpoint
CREATE INDEX "user_workspaces_workspace_id_index" ON "user_workspaces" USING btree ("workspace_id");--> statement-breakpoint
ALTER TABLE "api_keys" ADD CONSTRAINT "api_keys_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memberships" ADD CONSTRAINT "memberships_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "destinations" ADD CONSTRAINT "destinations_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "deleted_devices" ADD CONSTRAINT "deleted_devices_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "devices" ADD CONSTRAINT "devices_profile" FOREIGN KEY ("workspace_id","profile_id") REFERENCES "public"."profiles"("workspace_id","id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "profiles" ADD CONSTRAINT "profiles_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "slots" ADD CONSTRAINT "slots_workspace_id_workspace_state_workspace_id_fk" FOREIGN KEY ("workspace_id") REFERENCES "public"."workspace_state"("workspace_id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "destinations_id_index" ON "destinations" USING btree ("id");--> statement-breakpoint
CREATE INDEX "slots_profile_id_index" ON "slots" USING btree ("profile_id");--> statement-breakpoint
INSERT INTO "key_hashes" SELECT "key_hash", "workspace_id", "id" FROM "api_keys";--> statement-breakpoint
INSERT INTO "user_workspaces" SELECT "user_id", "workspace_id" FROM "memberships";--> statement-breakpoint
INSERT INTO "wire_ids" SELECT "wire_id", "workspace_id", "device_id" FROM "credentials";--> statement-breakpoint
ALTER TABLE "api_keys" DROP COLUMN "key_hash";
