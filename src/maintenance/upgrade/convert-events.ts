import { sql } from "drizzle-orm";
import { createPartitions } from "../../db/partitions.ts";
import { overRows, prepared } from "../../db/statement.ts";
import { PROTOCOLS } from "../../db/tables/cell/history.ts";
import type { Transaction } from "../../db/transaction.ts";
import { laneSetOf, queuedBit } from "../../events/lane-set.ts";
import { BLOCK_SIZE, blockOf } from "../../events/positions.ts";
import { NO_SERIALISER, packOrigin } from "../../events/reading.ts";
import type { Keyring } from "../../secrets/keyring.ts";
import type { OldEvent, OldWorkspace } from "./old-events.ts";

// An old event becomes an event of the log whose envelope is stored as text. Its deliveries keep their rows. It lies
// below every span of `lane_settings`, so it implies no delivery and needs no postings.

/** Migration 0011 starts new events in the era after these. */
export const ERAS = { history: 0, queued: 1 };

/** `from` is the first event's position, and begins a block. */
export type Place = { workspace: OldWorkspace; era: number; from: number };

/** `bits` has the lane bit of each destination that still has a lane. */
type Signer = { keyring: Keyring; workspaceId: string; bits: Map<string, number> };

const NO_VALID_MAC = "0".repeat(32);

const EVENT_TYPES = {
  position: "bigint",
  id: "uuid",
  protocol: "smallint",
  type: "text",
  correlation_id: "text",
  resource_type: "text",
  resource_id: "text",
  labels: "int",
  reading_ms: "bigint",
  origin: "hex",
  envelope_bytes: "int",
  lanes: "hex",
  mac: "hex",
};
type Row = Record<keyof typeof EVENT_TYPES, string | number | null>;

const value = sql.placeholder;

// Envelopes are copied within the database, so they stay as they are to the byte.
const insertEvents = overRows<Row>(
  EVENT_TYPES,
  (rows) => sql`
    with r as (select * from ${rows}),
    copied as (
      insert into payloads (workspace, position, envelope)
      select ${value("number")}::int, r.position, p.envelope from r cross join lateral (
        select envelope from payloads_format_1 where workspace_id = ${value("workspace_id")} and event_id = r.id limit 1) as p
      where r.envelope_bytes > 0)
    insert into events (workspace, position, id, protocol, type, correlation_id, resource_type, resource_id, labels,
      reading_ms, origin, envelope_bytes, lanes, mac)
    select ${value("number")}::int, position, id, protocol, type, correlation_id, resource_type, resource_id, labels,
      reading_ms, decode(origin, 'hex'), envelope_bytes, decode(lanes, 'hex'), decode(mac, 'hex')
    from r`,
);

const insertBlocks = overRows<{ id: string; position: number }>(
  { id: "uuid", position: "bigint" },
  (rows) => sql`insert into blocks (workspace, era, first_id, block)
    select ${value("number")}::int, ${value("era")}::int, id, position from ${rows}`,
);

// Converted labels have negative numbers, which can be given out without the workspace's lock.
const labelDevices = overRows<{ id: string }, { device_id: string; number: number }>(
  { id: "uuid" },
  (rows) => sql`
    with wanted as (
      select r.id as device_id, (select number from device_labels
        where device_id = r.id and workspace = ${value("number")} and (number < 0) is true limit 1) as number
      from ${rows}),
    added as (
      insert into device_labels (workspace, number, device_id, profile_id, name, external_id)
      select ${value("number")}::int,
        (select least(0, min(number)) from device_labels where workspace = ${value("number")}) - row_number() over (),
        wanted.device_id, d.profile_id, coalesce(d.name, ''), d.external_id
      from wanted left join lateral (
        select * from devices where workspace_id = ${value("workspace_id")} and id = wanted.device_id limit 1) as d on true
      where wanted.number is null
      returning device_id, number)
    select * from wanted where number is not null union all select * from added`,
);

const readLanes = prepared<OldWorkspace, { destination_id: string; number: number }>(
  sql`select destination_id, number from lanes where workspace_id = ${value("workspace_id")}`,
);

function originOf({ slot, time_source, wire_id, sequence }: OldEvent): string | null {
  if (slot === null || time_source === null || wire_id === null || sequence === null) return null;
  // Only a serialiser reads the version, and the envelope has it.
  return packOrigin({ serialiser: NO_SERIALISER, slot, time_source, late: false, wire_id, sequence, version: 0n });
}

function resourceOf(envelope: string | null): { type?: string; id?: string } | undefined {
  try {
    return JSON.parse(envelope ?? "{}").resource;
  } catch {
    return undefined;
  }
}

/**
 * The new MAC vouches only for what the old ones did: a delivery whose MAC fails gets no place in the lane set, and an
 * envelope that fits none of its MACs gets no valid one. An expired envelope is signed as the empty text.
 */
function sign({ keyring, workspaceId, bits }: Signer, event: OldEvent, position: number): Pick<Row, "lanes" | "mac"> {
  const { id, envelope, deliveries } = event;
  const verified = (deliveries ?? []).filter(
    ([deliveryId, destinationId, mac]) =>
      envelope === null || keyring.format1Mac(workspaceId, destinationId, deliveryId, envelope) === mac,
  );
  const lanes = laneSetOf(verified.flatMap(([, destinationId]) => bits.get(destinationId) ?? []));
  const isAltered = deliveries !== null && verified.length === 0;
  return {
    lanes,
    mac: isAltered ? NO_VALID_MAC : keyring.eventMac(workspaceId, { id, position, lanes }, envelope ?? ""),
  };
}

/** Writes events, which are in the order of their IDs, to consecutive positions. */
export async function convertEvents(
  tx: Transaction,
  keyring: Keyring,
  { workspace, era, from }: Place,
  events: OldEvent[],
): Promise<void> {
  const devices = [...new Set(events.flatMap((event) => event.device_id ?? []))].map((id) => ({ id }));
  const [labels, lanes] = await tx.send(labelDevices(devices, workspace), readLanes(workspace));
  const bits = new Map(lanes.map(({ destination_id, number }) => [destination_id, queuedBit(number)]));
  const signer = { keyring, workspaceId: workspace.workspace_id, bits };
  const labelsOf = new Map<string | null, number>(labels.map(({ device_id, number }) => [device_id, number]));
  const rows = events.map((event, index) => {
    const origin = originOf(event);
    const resource = origin ? undefined : resourceOf(event.envelope);
    return {
      position: from + index,
      id: event.id,
      protocol: PROTOCOLS.indexOf(event.protocol),
      type: origin ? null : event.type,
      correlation_id: origin ? null : event.correlation_id,
      resource_type: resource?.type ?? null,
      resource_id: resource?.id ?? null,
      labels: labelsOf.get(event.device_id) ?? null,
      reading_ms: event.reading_ms,
      origin,
      envelope_bytes: Buffer.byteLength(event.envelope ?? ""),
      ...sign(signer, event, from + index),
    };
  });
  const firstOfBlocks = rows.filter(({ position }) => position === blockOf(position));
  await tx.send(insertEvents(rows, workspace), insertBlocks(firstOfBlocks, { ...workspace, era }));
}

/** Makes a period for converted events, unless it exists. */
export async function openPeriod(tx: Transaction, period: number, openedMs: number): Promise<void> {
  await createPartitions(tx, period);
  await tx.execute(sql`insert into periods (number, opened_ms) values (${period}, ${openedMs}) on conflict do nothing`);
}

/** The positions that so many events take, in whole blocks. */
export function roomFor(events: number): number {
  return blockOf(events + BLOCK_SIZE - 1);
}
