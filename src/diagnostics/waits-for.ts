import { sql } from "drizzle-orm";
import { overRows, prepared } from "../db/statement.ts";
import { deliveryIdOf, eventIdOf } from "../events/ids.ts";
import { queuedBit } from "../events/lane-set.ts";
import { deliveryIdIn, eventWithId, WITH_LABELS } from "../history/log.ts";
import type { Snapshot } from "../history/snapshot.ts";
import type { Standing } from "../queue/eligibility.ts";
import type { LaneRow } from "../queue/ledger.ts";
import { IN_LINE } from "../queue/ordering/lines.ts";
import { isOrdered, RESOURCE_KEY } from "../queue/ordering/resources.ts";
import { type Advice, advice } from "./advice.ts";

/** The delivery of the same resource that must end before another can go. */
export type WaitsFor = { delivery_id: string; event_id: string };

type Subject = Record<"resource_type" | "resource_id" | "device_id", string | null> & {
  resource: number;
  position: number;
};
type Found = { delivery_id: string; position: number };

const value = sql.placeholder;

const readSubject = prepared<Snapshot["log"] & { id: string }, Subject>(sql`
  select ${RESOURCE_KEY} as resource, e.position::float8, e.resource_type, e.resource_id,
    case when e.resource_id is null then l.device_id::text when e.resource_type = 'device' then e.resource_id end as device_id
  from ${eventWithId(sql`${value("workspace")}::int`, sql`${value("era")}::int`, sql`${value("id")}::uuid`)} as e
  ${WITH_LABELS}`);

const readFirstRow = overRows<{ destination_id: string; resource: number }, Found>(
  { destination_id: "uuid", resource: "float8" },
  (rows) => sql`select front.* from ${rows}
    cross join lateral (select delivery_id, position from ${IN_LINE} order by position limit 1) as front`,
);

const readLeasedRow = prepared<{ destination_id: string; resource: number; id: string }, Found>(sql`
  select delivery_id, position from queue
  where destination_id = ${value("destination_id")} and due_ms between ${value("from_ms")} and ${value("to_ms")}
    and lease_id = ${value("id")} and (resource = ${value("resource")}) is true
  order by position limit 1`);

const firstInSpan = (ofResource: ReturnType<typeof sql>) => sql`(
  select id, position from events e
  where workspace = ${value("workspace")} and ${ofResource}
    and position >= ${value("from")}::bigint and position < ${value("until")}::bigint
    and case when ${value("bit")}::int < 8 * length(lanes) then get_bit(lanes, ${value("bit")}::int) = 1 else false end
    and not exists (select from deliveries
      where workspace_id = ${value("workspace_id")} and id = ${deliveryIdIn(sql`${value("lane")}::int`)} offset 0)
  order by position limit 1)`;

/** The resource's first delivery within a span that has no row. A device's readings are found by its labels. */
const readFirstInLog = prepared<Record<string, unknown>, { id: string; position: number }>(sql`
  select id, position::float8 from (
    ${firstInSpan(sql`resource_id = ${value("resource_id")} and resource_type = ${value("resource_type")}`)}
    union all
    select first.* from device_labels l cross join lateral ${firstInSpan(sql`labels = l.number and resource_id is null`)} as first
    where l.device_id = ${value("device")}::uuid and l.workspace = ${value("workspace")}) as found
  order by position limit 1`);

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

async function firstInLog(
  { db, log }: Snapshot,
  lane: LaneRow,
  { resource_type, resource_id, device_id }: Subject,
  span: { from: number; until: number } | undefined,
): Promise<Found[]> {
  if (!span) return [];
  const [found] = await db.send(
    readFirstInLog({
      ...log,
      ...span,
      lane: lane.number,
      bit: queuedBit(lane.number),
      resource_type: resource_type ?? "device",
      resource_id: resource_id ?? device_id,
      device: UUID.test(device_id ?? "") ? device_id : null,
    }),
  );
  return found.map(({ id, position }) => ({ delivery_id: deliveryIdOf(id, lane.number), position }));
}

/** For a waiting delivery of an ordered destination: the one of its resource that is in flight, or else the earliest. */
export async function readWaitsFor(snapshot: Snapshot, delivery: Standing, lane?: LaneRow): Promise<WaitsFor | null> {
  if (!lane || delivery.status !== "pending" || !isOrdered(delivery)) return null;
  const { db, log } = snapshot;
  const [[subject]] = await db.send(readSubject({ ...log, id: eventIdOf(delivery.id) }));
  if (!subject?.resource) return null;
  const line = { destination_id: lane.destination_id, resource: subject.resource };
  const lease = lane.leases.find(({ resources }) => resources?.includes(line.resource));
  const [[rows], inLog] = await Promise.all([
    db.send(lease ? readLeasedRow({ ...lease, ...line }) : readFirstRow([line])),
    firstInLog(snapshot, lane, subject, lease ? lease.positions : { from: lane.cursor, until: subject.position }),
  ]);
  const [first] = [...rows, ...inLog].sort((a, b) => a.position - b.position);
  if (!first || (!lease && first.position >= subject.position)) return null;
  return { delivery_id: first.delivery_id, event_id: eventIdOf(first.delivery_id) };
}

export function adviceOnWaiting({ delivery_id }: WaitsFor): Advice {
  return advice(
    "waiting_for_earlier",
    null,
    `The destination takes each resource's events in order, so this waits for delivery ${delivery_id}.`,
    "It goes on when that one is delivered, fails for good or is cancelled.",
  );
}

/** Adds to advice that would send a delivery again what that means for order. */
export function withOrderWarning(given: Advice, delivery: Standing): Advice {
  if (!isOrdered(delivery) || (given.action !== "retry" && given.action !== "sweep")) return given;
  return { ...given, text: `${given.text} It will arrive after any later events of its resource that have been sent.` };
}
