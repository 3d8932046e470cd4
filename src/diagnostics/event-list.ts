import { and, desc, eq, gte, lt, sql } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../app.ts";
import { events, type Protocol } from "../db/tables/history.ts";
import { firstIdAt, timeOfId } from "../events/ids.ts";
import { inSnapshot } from "../history/snapshot.ts";
import { time, uuid } from "../platform/input.ts";
import { type Page, paging, toPage } from "../platform/paging.ts";
import { iso } from "../platform/time.ts";
import { correlationOf } from "./search.ts";

export type EventSummary = {
  id: string;
  type: string;
  protocol: Protocol;
  device_id: string | null;
  correlation_id: string | null;
  created_at: string;
};

export type ListedEvent = EventSummary & { delivery_count: number };

/** Events are indexed by time alone. Their deliveries can be searched by much more. */
export const EventQuery = v.strictObject({ from: v.optional(time), to: v.optional(time), ...paging(uuid) });

/** A delivery's ID is its event's, with another last byte. */
const DELIVERY_COUNT = sql<number>`(select count(*)::int from deliveries d where d.workspace_id = events.workspace_id
  and d.id between events.id and (left(events.id::text, 34) || 'ff')::uuid)`;

export function summaryOf(event: typeof events.$inferSelect): EventSummary {
  const { id, type, protocol, device_id } = event;
  return { id, type, protocol, device_id, correlation_id: correlationOf(event), created_at: iso(timeOfId(id)) };
}

/** Newest first. It also has the events that no destination took, which no search of deliveries finds. */
export async function listEvents(
  app: App,
  actor: Actor,
  { from, to, cursor, limit }: v.InferOutput<typeof EventQuery>,
): Promise<Page<ListedEvent>> {
  requireRole(actor, "viewer");
  const rows = await inSnapshot(app, actor.workspace_id, ({ db }) =>
    db
      .select({ event: events, delivery_count: DELIVERY_COUNT })
      .from(events)
      .where(
        and(
          eq(events.workspace_id, actor.workspace_id),
          from && gte(events.id, firstIdAt(from.getTime())),
          to && lt(events.id, firstIdAt(to.getTime())),
          cursor ? lt(events.id, cursor) : undefined,
        ),
      )
      .orderBy(desc(events.id))
      .limit(limit + 1),
  );
  const listed = rows.map(({ event, delivery_count }) => ({ ...summaryOf(event), delivery_count }));
  return toPage(listed, limit, (event) => event.id);
}
