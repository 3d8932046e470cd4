import { type SQL, sql } from "drizzle-orm";

/**
 * Text that changes whenever the database may have lost commits: with a restart or a failover, and when its tables
 * are replaced. Positions and slot numbers may then be given out again, so what a process has cached by them is void.
 */
export const INCARNATION: SQL = sql`concat(date_part('epoch', pg_postmaster_start_time()), ' ', pg_relation_filepath('workspace_state'))`;
