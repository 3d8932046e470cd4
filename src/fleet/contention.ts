import { sql } from "drizzle-orm";
import type { Queries } from "../db/connection.ts";
import { conflict, errorCode } from "../platform/errors.ts";

export const UNIQUE_VIOLATION = "23505";
export const FOREIGN_KEY_VIOLATION = "23503";
const LOCK_NOT_AVAILABLE = "55P03";

/**
 * An import holds its new rows for seconds and takes the workspace's lock last. A write that holds that lock and
 * waited for one of those rows would stall ingest and then deadlock, so it gives up instead.
 */
export async function neverWaitForImport<Result>(tx: Queries, write: () => PromiseLike<Result>): Promise<Result> {
  await tx.execute(sql`set local lock_timeout = '200ms'`);
  try {
    return await write();
  } catch (error) {
    if (errorCode(error) !== LOCK_NOT_AVAILABLE) throw error;
    throw conflict("Devices that are being added stand in the way. Try again when that has ended.");
  }
}
