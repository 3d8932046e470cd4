import { type SQL, sql } from "drizzle-orm";
import type { Destination } from "../../db/tables/cell/destinations.ts";

/*
 * On an ordered lane, the queue rows of one resource form its line, by position. A claim takes a delivery only if no
 * other request carries its resource and all that is ahead of it in the line travels in the same request. Otherwise it
 * parks the delivery, as a row that is never due. Whatever ends a request or a row then wakes the front of the line.
 *
 * So order rests on the claim's check alone, and a delivery that is woken too early is merely parked again.
 */

/** The due time of a parked row, which puts it beyond every scan for what is due. */
export const PARKED_DUE_MS = Infinity;

/** The key of an event that has no resource. Such events are in no line. */
export const NO_RESOURCE = 0;

/**
 * The key of the resource of the event `e`, joined to WITH_LABELS. It is a 52-bit hash, so that leases stay small and the
 * queue holds no copy of an ID that may be erased. Two resources with one key would only share a line.
 */
export const RESOURCE_KEY: SQL = sql`coalesce((1 + (hashtextextended(
  coalesce(e.resource_type || chr(31) || e.resource_id, 'device' || chr(31) || l.device_id), 0) & 4503599627370495))::float8,
  ${sql.raw(String(NO_RESOURCE))})`;

export function isOrdered({ destination }: { destination?: Pick<Destination, "ordering"> }): boolean {
  return destination?.ordering === "resource";
}

/** The distinct keys of those that are in a line. */
export function resourcesOf(entries: { resource: number | null }[]): number[] {
  return [...new Set(entries.flatMap(({ resource }) => resource || []))];
}
