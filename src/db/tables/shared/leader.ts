import { sql } from "drizzle-orm";
import { bigint, boolean, check, pgTable, uuid } from "drizzle-orm/pg-core";

/** One row: the lease of the process that does the upkeep. */
export const leader = pgTable(
  "leader",
  {
    id: boolean().primaryKey().default(true),
    /** Null after the leader has resigned. */
    process_id: uuid(),
    /** Rises with every renewal. The lease holds no time, so no jump of a clock can end or prolong it. */
    renewals: bigint({ mode: "number" }).notNull().default(0),
  },
  (t) => [check("leader_one_row", sql`${t.id}`)],
);
