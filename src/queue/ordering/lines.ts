import { type SQL, sql } from "drizzle-orm";
import { matching, overRows } from "../../db/statement.ts";
import type { Lease } from "../../db/tables/cell/live.ts";
import { eventIdOf } from "../../events/ids.ts";
import { eventWithId, WITH_LABELS } from "../../history/log.ts";
import { batchSizeOf } from "../batch-size.ts";
import { isFromLog } from "../cursor.ts";
import { moveToQueue } from "../exceptions.ts";
import { markRowDue } from "../lane.ts";
import { inQueue, type QueueEntry } from "../leases.ts";
import type { Lane, Ledger } from "../ledger.ts";
import { isOrdered, PARKED_DUE_MS, RESOURCE_KEY, resourcesOf } from "./resources.ts";

// What changes the lines of queue rows. `resources.ts` describes them.

type Key = { workspace_id: string; delivery_id: string };
type Place = Pick<QueueEntry, "delivery_id" | "resource" | "position">;

/** By lane, the keys of resources whose next delivery may now be free to go. */
export type Freed = Map<Lane, number[]>;

const value = sql.placeholder;
const KEY_TYPES = { workspace_id: "uuid", delivery_id: "uuid" };
const IS_PARKED = sql`due_ms = 'infinity'`;

/**
 * The rows in the line of `r`. `resource > 0` is the condition of the index `queue_line`, which the planner can't infer,
 * and an order by position then keeps it off `queue_due`.
 */
export const IN_LINE: SQL = sql`queue where resource = r.resource and resource > 0 and destination_id = r.destination_id`;

const placeRows = overRows<Key & { event_id: string }, Place>(
  { ...KEY_TYPES, event_id: "uuid" },
  (rows) => sql`
    update queue set resource = r.resource, position = r.position,
      due_ms = case when ${IS_PARKED} then ${value("nowMs")} else due_ms end
    from ${inQueue(sql`(
      select r.workspace_id, r.delivery_id, e.position, case when ${value("ordered")}::bool then ${RESOURCE_KEY} end as resource
      from ${rows}
      left join lateral ${eventWithId(sql`${value("workspace")}::int`, sql`${value("era")}::int`, sql`r.event_id`)} as e
        on ${value("ordered")}::bool
      ${WITH_LABELS} offset 0) as r`)}
    returning queue.delivery_id, queue.resource, queue.position`,
);

// The time that a delivery waits for another is not its own, so its deadline starts anew.
const parkRows = overRows<Key>(
  KEY_TYPES,
  (rows) => sql`update queue set due_ms = 'infinity', deadline_ms = null from ${inQueue(rows)}`,
);

// A front that is not parked is in flight or waits for its retry, and those behind it stay as they are.
const wakeFronts = overRows<{ destination_id: string; resource: number; events: number }, { destination_id: string }>(
  { destination_id: "uuid", resource: "float8", events: "int" },
  (rows) => sql`
    with fronts as (
      select front.* from ${rows} cross join lateral (
        select workspace_id, delivery_id, ${IS_PARKED} as is_parked from ${IN_LINE}
          and (select ${IS_PARKED} from ${IN_LINE} order by position limit 1)
        order by position limit r.events) as front),
    woken as (
      update queue set due_ms = ${value("nowMs")}
      from ${matching("queue", sql`(select * from fronts where is_parked) as r`, ["workspace_id", "delivery_id"])}
      returning destination_id)
    select distinct destination_id from woken`,
);

/** Puts these rows in their lines, or takes them out if the lane is not ordered. It wakes those that are parked. */
export async function placeInLines({ tx, nowMs }: Ledger, lane: Lane, ids: string[]): Promise<Place[]> {
  if (ids.length === 0) return [];
  const { workspace_id, number: workspace, era } = lane.workspace;
  const rows = ids.map((delivery_id) => ({ workspace_id, delivery_id, event_id: eventIdOf(delivery_id) }));
  const [places] = await tx.send(placeRows(rows, { workspace, era, nowMs, ordered: isOrdered(lane) }));
  return places;
}

/** To be called once the cursor has passed those that have no row. */
export function park(ledger: Ledger, lane: Lane, entries: QueueEntry[]): void {
  if (entries.length === 0) return;
  const fromLog = entries.filter(isFromLog).map((entry) => ({ ...entry, due_ms: PARKED_DUE_MS }));
  moveToQueue(ledger, lane, fromLog, null);
  // They may lie within a lease's positions, and must not be taken for its own when it expires.
  lane.rows_until = Math.max(lane.rows_until, (fromLog.at(-1)?.event.position ?? -1) + 1);
  lane.rows_due_ms ??= PARKED_DUE_MS;
  const { workspace_id } = lane;
  const rows = entries.filter((entry) => !isFromLog(entry)).map(({ delivery_id }) => ({ workspace_id, delivery_id }));
  if (rows.length > 0) ledger.tx.defer(parkRows(rows));
}

export function noteFreed(freed: Freed, lane: Lane, entries: Pick<QueueEntry, "resource">[]): void {
  const resources = resourcesOf(entries);
  if (resources.length > 0) freed.set(lane, [...(freed.get(lane) ?? []), ...resources]);
}

/** Nothing is parked behind a delivery with no row unless its lease says so, which spares most rounds a statement. */
export function noteLeaseEnded(freed: Freed, lane: Lane, lease: Lease, entries: QueueEntry[]): void {
  if (!lease.resources) return;
  // The lease's own list, since an expired lease's events are read again, and may have been erased meanwhile.
  const carried = lease.awaited && lease.resources.map((resource) => ({ resource }));
  noteFreed(freed, lane, carried ?? entries.filter((entry) => !isFromLog(entry)));
}

/** Makes the front of each line due, as much of it as fits one request. */
export async function wakeLines({ tx, nowMs }: Ledger, freed: Freed): Promise<void> {
  if (freed.size === 0) return;
  const lines = [...freed].flatMap(([lane, resources]) =>
    [...new Set(resources)].map((resource) => ({
      destination_id: lane.destination_id,
      resource,
      events: batchSizeOf(lane),
    })),
  );
  const [woken] = await tx.send(wakeFronts(lines, { nowMs }));
  const due = new Set(woken.map((row) => row.destination_id));
  for (const lane of freed.keys()) if (due.has(lane.destination_id)) markRowDue(lane, nowMs);
}
