import { errorCode } from "../platform/errors.ts";
import type { Database } from "./connection.ts";

export const DISK_FULL = "53100";

const REMEMBERED_MS = 10_000;

const lastFullMs = new WeakMap<Database, number>();

/** Remembers that a transaction of this pool failed for lack of disk space, if that is what `error` says. */
export function noteIfDiskFull(db: Database, error: unknown): void {
  if (errorCode(error) === DISK_FULL) lastFullMs.set(db, performance.now());
}

export function wasRecentlyFull(db: Database): boolean {
  return performance.now() - (lastFullMs.get(db) ?? Number.NEGATIVE_INFINITY) < REMEMBERED_MS;
}
