import { sql } from "drizzle-orm";
import { overRows } from "../db/statement.ts";
import { eventIdOf } from "../events/ids.ts";
import { eventsById, protocolOf, type StoredEvent } from "./log.ts";
import { keysOf, type StoredDelivery } from "./look-up.ts";
import type { Snapshot } from "./snapshot.ts";

// What events are about, and the names of things that history outlives.

export type Resource = { type: string; id: string };
export type Subject = { resource: Resource | null; key_id: string | null };
export type DeviceName = { id: string; name: string | null; deleted: boolean };

/** A reading's resource is its device, and is not stored. */
export const DEVICE_RESOURCE = "device";

type Stored = { position: number; type: string | null; id: string | null; key_id: string | null };

const readStored = overRows<{ workspace: number; position: number }, Stored>(
  { workspace: "int", position: "bigint" },
  (rows) => sql`select r.position::float8, e.* from ${rows} cross join lateral (
    select resource_type as type, resource_id as id, key_id from events
    where workspace = r.workspace and position = r.position limit 1) as e`,
);

/** By event ID. */
export async function readSubjects({ db, log }: Snapshot, events: StoredEvent[]): Promise<Map<string, Subject>> {
  const positions = new Set(events.flatMap((event) => (protocolOf(event) === "secure-v2" ? [] : event.position)));
  const keys = [...positions].map((position) => ({ workspace: log.workspace, position }));
  const [rows = []] = keys.length > 0 ? await db.send(readStored(keys)) : [];
  const stored = new Map(rows.map((row) => [row.position, row]));
  return new Map(
    events.map((event) => {
      const { type, id, key_id } = stored.get(event.position) ?? {
        type: DEVICE_RESOURCE,
        id: event.device_id,
        key_id: null,
      };
      return [event.id, { resource: type !== null && id !== null ? { type, id } : null, key_id }];
    }),
  );
}

/** By event ID. A list stays readable without it, so an event that the log does not have yet is left out. */
export async function readSubjectsOf(snapshot: Snapshot, deliveries: StoredDelivery[]): Promise<Map<string, Subject>> {
  const unread = new Set(deliveries.flatMap(({ id, implied }) => (implied ? [] : eventIdOf(id))));
  const keys = [...unread].map((id) => ({ ...snapshot.log, id }));
  const [events = []] = keys.length > 0 ? await snapshot.db.send(eventsById(keys)) : [];
  return readSubjects(snapshot, [...events, ...deliveries.flatMap(({ implied }) => implied?.event ?? [])]);
}

/** By ID. A deleted device has the name that its last event gave it, or none if version 0.1.0 deleted it. */
export async function readDeviceNames(
  { db, workspaceId, log }: Snapshot,
  ids: (string | null)[],
): Promise<Map<string | null, DeviceName>> {
  const wanted = [...new Set(ids.filter((id) => id !== null))];
  if (wanted.length === 0) return new Map();
  const rows = await db.execute<DeviceName>(sql`
    select wanted.id, present.name is null as deleted, coalesce(present.name, (
      select nullif((array_agg(name order by number desc))[1], '') from device_labels
      where device_id = wanted.id and workspace = ${log.workspace})) as name
    from ${keysOf(workspaceId, wanted)} left join lateral (
      select name from devices where workspace_id = wanted.workspace_id and id = wanted.id limit 1) as present on true`);
  return new Map(rows.map((row) => [row.id, row]));
}

/** A revoked key has the name that the audit log recorded then, which is kept longer than the key's events. */
export async function readKeyName(
  { db, workspaceId }: Snapshot,
  keyId: string,
  eventId: string,
): Promise<string | null> {
  const [row] = await db.execute<{ name: string | null }>(sql`select coalesce(
    (select name from api_keys where workspace_id = ${workspaceId} and id = ${keyId}),
    (select name from platform_grants where id = ${keyId}),
    (select details from audit
      where workspace_id = ${workspaceId} and id > ${eventId} and action = 'api_key.revoked' and target_id = ${keyId}
      limit 1)::json ->> 'name') as name`);
  return row?.name ?? null;
}
