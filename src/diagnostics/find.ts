import { and, eq, inArray, or } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { inSnapshotFor, isPortal } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { containsText, nameOrder } from "../db/names.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import { profiles } from "../db/tables/cell/fleet.ts";
import { listDevices } from "../fleet/device-search.ts";
import { readEvents } from "../history/log.ts";
import { findEvents } from "../history/search/events.ts";
import { selectionOf } from "../history/search/filter.ts";
import { EVERY_DELIVERY, findIds } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { text, uuid } from "../platform/input.ts";
import { type ListedEvent, listed } from "./event-list.ts";
import { readDeletedDevices } from "./former-names.ts";
import { type DeliverySummary, readSummaries } from "./search.ts";

export const FOUND_OF_A_KIND = 20;

export const FindQuery = v.strictObject({
  q: v.pipe(
    v.string(),
    v.trim(),
    text(255),
    v.description("Any ID, a resource or correlation ID, or part of a name or external ID."),
  ),
});

/** `gone`: it has been deleted or removed, and only its history is left. */
export type Named = { id: string; name: string; gone: boolean };

export type Found = {
  events: ListedEvent[];
  deliveries: DeliverySummary[];
  devices: (Named & { external_id: string | null })[];
  destinations: Named[];
  profiles: Named[];
};

const newest = <Row extends { id: string }>(rows: Row[]): Row[] =>
  [...new Map(rows.map((row) => [row.id, row])).values()]
    .sort((a, b) => (a.id < b.id ? 1 : -1))
    .slice(0, FOUND_OF_A_KIND);

const filtersFor = (q: string) => [{ resource_id: q }, { correlation_id: q }];

async function findListedEvents(snapshot: Snapshot, q: string, id?: string): Promise<ListedEvent[]> {
  const events = id ? [...(await readEvents(snapshot, [id])).values()] : [];
  for (const filter of filtersFor(q))
    events.push(...(await findEvents(snapshot, filter, EVERY_DELIVERY, FOUND_OF_A_KIND)));
  return listed(snapshot, newest(events));
}

async function findDeliveries(snapshot: Snapshot, q: string, id?: string): Promise<DeliverySummary[]> {
  const filters = filtersFor(q);
  const deliveryIds = id ? [id] : [];
  for (const filter of id ? [...filters, { event_id: id }] : filters) {
    const page = { newestFirst: true, limit: FOUND_OF_A_KIND };
    deliveryIds.push(...(await findIds(snapshot, selectionOf(snapshot, filter), page)));
  }
  return newest(await readSummaries(snapshot, deliveryIds));
}

async function findByName(
  { db, workspaceId, portal }: Snapshot,
  table: typeof destinations | typeof profiles,
  q: string,
  id?: string,
): Promise<Named[]> {
  const rows = await db
    .select({ id: table.id, name: table.name, ...("removed_at" in table && { removed_at: table.removed_at }) })
    .from(table)
    .where(
      and(
        eq(table.workspace_id, workspaceId),
        portal && inArray(table.id, portal.destinationIds),
        or(containsText(table.name, q), id ? eq(table.id, id) : undefined),
      ),
    )
    .orderBy(nameOrder(table))
    .limit(FOUND_OF_A_KIND);
  return rows.map((row) => ({ id: row.id, name: row.name, gone: Boolean(row.removed_at) }));
}

/** What one piece of text may stand for: the first few of each kind. */
export async function findAnything(app: App, actor: Actor, { q }: v.InferOutput<typeof FindQuery>): Promise<Found> {
  requireRole(actor, "portal_view");
  const id = v.is(uuid, q) ? q.toLowerCase() : undefined;
  if (isPortal(actor)) {
    return inSnapshotFor(app, actor, async (snapshot) => ({
      events: [],
      deliveries: await findDeliveries(snapshot, q, id),
      devices: [],
      destinations: await findByName(snapshot, destinations, q, id),
      profiles: [],
    }));
  }
  const present = await listDevices(app, actor, { search: q, limit: FOUND_OF_A_KIND });
  return inSnapshotFor(app, actor, async (snapshot) => ({
    events: await findListedEvents(snapshot, q, id),
    deliveries: await findDeliveries(snapshot, q, id),
    devices: [
      ...present.data.map((device) => ({ ...device, gone: false })),
      ...(await readDeletedDevices(snapshot, FOUND_OF_A_KIND, q)).map((device) => ({ ...device, gone: true })),
    ]
      .slice(0, FOUND_OF_A_KIND)
      .map(({ id, name, external_id, gone }) => ({ id, name, external_id, gone })),
    destinations: await findByName(snapshot, destinations, q, id),
    profiles: await findByName(snapshot, profiles, q, id),
  }));
}
