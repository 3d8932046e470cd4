import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import type { Protocol } from "../db/tables/history.ts";
import { firstIdAt, timeOfId } from "../events/ids.ts";
import { correlationOf, protocolOf, type StoredEvent, typeOf } from "../history/log.ts";
import { countDeliveries, findEvents } from "../history/search/events.ts";
import { EVERY_DELIVERY, intersect } from "../history/search/selection.ts";
import { inSnapshot } from "../history/snapshot.ts";
import { time, uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso } from "../platform/time.ts";

export type EventSummary = {
  id: string;
  type: string;
  protocol: Protocol;
  device_id: string | null;
  correlation_id: string | null;
  created_at: string;
};

export type ListedEvent = EventSummary & { delivery_count: number };

export const EventQuery = v.strictObject({ from: v.optional(time), to: v.optional(time), ...paging(uuid) });

export function summaryOf(event: StoredEvent): EventSummary {
  const { id, device_id } = event;
  const protocol = protocolOf(event);
  const correlation_id = correlationOf(id, protocol, event.correlation_id);
  return { id, type: typeOf(event), protocol, device_id, correlation_id, created_at: iso(timeOfId(id)) };
}

/** Newest first. It also has the events that no destination took, which no search of deliveries finds. */
export async function listEvents(
  app: App,
  actor: Actor,
  { from, to, cursor, limit }: v.InferOutput<typeof EventQuery>,
): Promise<Page<ListedEvent>> {
  requireRole(actor, "viewer");
  const times = { from: from && firstIdAt(from.getTime()), before: to && firstIdAt(to.getTime()) };
  const ids = intersect(intersect(EVERY_DELIVERY, times), { before: cursor });
  return inSnapshot(app, actor.workspace_id, async (snapshot) => {
    const events = await findEvents(snapshot, {}, ids, limit + 1);
    const counts = await countDeliveries(snapshot, events);
    const listed = events.map((event) => ({ ...summaryOf(event), delivery_count: counts.get(event.id) ?? 0 }));
    return toPage(listed, limit, (event) => event.id);
  });
}
