import { and, count, desc, eq, or, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import { databaseNowMs, type Queries } from "../db/connection.ts";
import { afterName, byName, containsText, nameKey, nameOrder } from "../db/names.ts";
import { credentials, devices } from "../db/tables/cell/fleet.ts";
import { transactionInShare } from "../history/pool-share.ts";
import { found } from "../platform/errors.ts";
import { text, uuid } from "../platform/input.ts";
import { type Page, toPage } from "../platform/paging.ts";
import { type CaptureState, captureOf } from "./capture.ts";
import { type Dependent, dependentDestinations } from "./dependents.ts";
import { IS_OFFLINE, LAST_SEEN_MS } from "./presence.ts";
import { type LastRefusal, lastRefusal } from "./refusals.ts";
import { requireDevice, whereCredentials, whereDevice } from "./scope.ts";
import { IS_REFUSED } from "./standing-refusals.ts";

/** `unmonitored` has sent, but without an expected interval nothing says whether it is still there. */
export const DEVICE_STATES = ["online", "refused", "offline", "unmonitored", "never_seen", "disabled"] as const;
export type DeviceState = (typeof DEVICE_STATES)[number];

export const DeviceQuery = v.strictObject({
  search: v.optional(v.pipe(text(200), v.description("Part of a name or external ID, or a whole ID or wire ID."))),
  state: v.optional(v.picklist(DEVICE_STATES)),
  profile_id: v.optional(uuid),
  external_id: v.optional(text(200)),
  ...byName,
});
export type DeviceQuery = v.InferOutput<typeof DeviceQuery>;

export type Device = Pick<
  typeof devices.$inferSelect,
  "id" | "name" | "external_id" | "profile_id" | "enabled" | "expected_interval_seconds" | "created_at"
> & {
  profile_name: string;
  /** Of the newest credential. */
  wire_id: number;
  state: DeviceState;
  last_seen_at: Date | null;
};

export type CredentialFacts = {
  wire_id: number;
  generation: number;
  status: "active" | "grace" | "expired";
  /** Whether its bootstrap token would still be accepted. */
  can_bootstrap: boolean;
  floor_sequence: number | null;
  highest_sequence: number | null;
  last_seen_at: Date | null;
  expires_at: Date | null;
  created_at: Date;
};

export type DeviceDetails = Device & {
  /** Newest first. */
  credentials: CredentialFacts[];
  last_refusal: LastRefusal | null;
  capture: CaptureState | null;
  dependent_destinations: Dependent[];
};

const toDate = (ms: number | null): Date | null => (ms === null ? null : new Date(ms));

const STATE = sql<DeviceState>`case
  when not devices.enabled then 'disabled'
  when ${IS_REFUSED} then 'refused'
  when ${IS_OFFLINE} then 'offline'
  when not exists (
    select from credentials c where c.workspace_id = devices.workspace_id and c.device_id = devices.id
      and c.last_seen_ms is not null) then 'never_seen'
  when devices.expected_interval_seconds is null then 'unmonitored'
  else 'online' end`;

const SHOWN = {
  id: devices.id,
  name: devices.name,
  external_id: devices.external_id,
  profile_id: devices.profile_id,
  profile_name: sql<string>`(select p.name from profiles p where p.workspace_id = devices.workspace_id and p.id = devices.profile_id)`,
  wire_id: sql`(select c.wire_id from credentials c where c.workspace_id = devices.workspace_id
    and c.device_id = devices.id order by c.generation desc limit 1)`.mapWith(Number),
  enabled: devices.enabled,
  expected_interval_seconds: devices.expected_interval_seconds,
  state: STATE,
  last_seen_at: sql`${LAST_SEEN_MS}`.mapWith(toDate),
  created_at: devices.created_at,
};

function matches(workspaceId: string, search: string): SQL | undefined {
  const holder = sql`(select w.device_id from wire_ids w where w.wire_id = ${search} and w.workspace_id = ${workspaceId})`;
  return or(
    containsText(devices.name, search),
    containsText(devices.external_id, search),
    v.is(uuid, search) ? eq(devices.id, search) : undefined,
    /^\d{1,10}$/.test(search) ? eq(devices.id, holder) : undefined,
  );
}

type DeviceFilter = Pick<DeviceQuery, "search" | "profile_id" | "external_id">;

function filtered(actor: Actor, query: DeviceFilter): SQL | undefined {
  const search = query.search?.trim();
  return and(
    eq(devices.workspace_id, actor.workspace_id),
    query.profile_id ? eq(devices.profile_id, query.profile_id) : undefined,
    query.external_id ? eq(devices.external_id, query.external_id) : undefined,
    search ? matches(actor.workspace_id, search) : undefined,
  );
}

/** In order of name. */
export async function listDevices(app: App, actor: Actor, query: DeviceQuery): Promise<Page<Device>> {
  requireRole(actor, "viewer");
  const which = and(
    filtered(actor, query),
    query.state && eq(STATE, query.state),
    afterName(devices, query.cursor),
    // Always true, and the condition of the index that has this order.
    sql`${devices.name} <> ''`,
  );
  // In a transaction, JIT compilation is off. It would take longer than the query.
  const rows = await transactionInShare(app, actor.workspace_id, "reading", (tx) =>
    tx
      .select(SHOWN)
      .from(devices)
      .where(which)
      .orderBy(nameOrder(devices))
      .limit(query.limit + 1),
  );
  return toPage(rows, query.limit, nameKey);
}

export async function countDevices(
  app: App,
  actor: Actor,
  filter: DeviceFilter = {},
): Promise<Record<DeviceState, number>> {
  requireRole(actor, "viewer");
  const rows = await transactionInShare(app, actor.workspace_id, "reading", (tx) =>
    tx.select({ state: STATE, devices: count() }).from(devices).where(filtered(actor, filter)).groupBy(sql`1`),
  );
  const counts = { online: 0, refused: 0, offline: 0, unmonitored: 0, never_seen: 0, disabled: 0 };
  for (const row of rows) counts[row.state] = row.devices;
  return counts;
}

export async function selectDevice(db: Queries, actor: Actor, id: string): Promise<Device> {
  return found(await db.select(SHOWN).from(devices).where(whereDevice(actor, id)), "device");
}

function factsOf(row: typeof credentials.$inferSelect, nowMs: number): CredentialFacts {
  const status = row.expires_ms === null ? "active" : row.expires_ms > nowMs ? "grace" : "expired";
  return {
    wire_id: row.wire_id,
    generation: row.generation,
    status,
    can_bootstrap: row.bootstrap_hash !== null && row.highest_sequence < 0 && status !== "expired",
    floor_sequence: row.floor_sequence < 0 ? null : row.floor_sequence,
    highest_sequence: row.highest_sequence < 0 ? null : row.highest_sequence,
    last_seen_at: toDate(row.last_seen_ms),
    expires_at: toDate(row.expires_ms),
    created_at: row.created_at,
  };
}

export async function getDevice(app: App, actor: Actor, id: string): Promise<DeviceDetails> {
  requireRole(actor, "viewer");
  const [device, stored, held, last_refusal, dependent_destinations, nowMs] = await Promise.all([
    selectDevice(app.db, actor, id),
    requireDevice(app.db, actor, id),
    app.db.select().from(credentials).where(whereCredentials(actor, id)).orderBy(desc(credentials.generation)),
    lastRefusal(app.db, actor.workspace_id, id),
    dependentDestinations(app.db, actor.workspace_id, id),
    databaseNowMs(app.db),
  ]);
  const facts = held.map((row) => factsOf(row, nowMs));
  return { ...device, credentials: facts, last_refusal, dependent_destinations, capture: captureOf(stored, nowMs) };
}
