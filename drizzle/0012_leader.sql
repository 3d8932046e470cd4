CREATE TABLE "leader" (
	"id" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"process_id" uuid,
	"renewals" bigint DEFAULT 0 NOT NULL,
	CONSTRAINT "leader_one_row" CHECK ("leader"."id")
);
