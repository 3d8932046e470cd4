import { and, eq, gt, sql } from "drizzle-orm";
import { workspaces } from "../db/tables/accounts.ts";
import { captures } from "../db/tables/fleet.ts";
import { events, readings } from "../db/tables/history.ts";
import { readingEventId, timeOfId } from "../events/ids.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { notFound } from "../platform/errors.ts";
import { parseExactly } from "../platform/json.ts";
import { iso, isoOrNull } from "../platform/time.ts";

export const STAGE_NAMES = ["received", "authenticated", "decoded", "stored", "queued", "sent", "delivered"] as const;
export const STAGE_SOURCES = ["gateway", "database", "worker"] as const;
export const STAGE_STATES = ["recorded", "not_captured", "not_reached"] as const;

export type Stage = {
  name: (typeof STAGE_NAMES)[number];
  /** Whose evidence it is, and whose clock: the gateway has its own, and the other two use the database's. */
  source: (typeof STAGE_SOURCES)[number];
  state: (typeof STAGE_STATES)[number];
  at: string | null;
};

type EventRow = typeof events.$inferSelect;

export type ReadingEvidence = Pick<EventRow, "wire_id" | "sequence" | "slot" | "time_source"> & {
  state: "available" | "expired";
  values: unknown;
  timestamp: string;
  received_at: string;
  late: boolean;
  batch_index: number;
  /** The sender's address, if a capture was on. */
  source: string | null;
};

/** How an event came in. Only a reading has `reading` and the gateway's stages. */
export type Origin = { event: EventRow; reading: ReadingEvidence | null; stages: Stage[] };

export function stage(name: Stage["name"], source: Stage["source"], time: number | string | null | undefined): Stage {
  const at = typeof time === "string" ? time : isoOrNull(time);
  return { name, source, state: at ? "recorded" : source === "gateway" ? "not_captured" : "not_reached", at };
}

export async function readOrigin({ db, workspaceId, trustedMs }: Snapshot, eventId: string): Promise<Origin> {
  const [event] = await db
    .select()
    .from(events)
    .where(and(eq(events.workspace_id, workspaceId), eq(events.id, eventId)));
  if (!event) throw notFound("event");
  const stored = stage("stored", "database", timeOfId(eventId));
  if (event.reading_ms === null || event.device_id === null) return { event, reading: null, stages: [stored] };
  const [[kept], [capture]] = await Promise.all([
    db
      .select({ content: readings.content })
      .from(readings)
      .innerJoin(workspaces, eq(workspaces.id, readings.workspace_id))
      .where(
        and(
          eq(readings.workspace_id, workspaceId),
          eq(readings.device_id, event.device_id),
          eq(readings.reading_ms, event.reading_ms),
          eq(readings.event_id, eventId),
          // A reading is gone once its time is up, whether or not the cleaner has come yet.
          gt(workspaces.reading_retention_seconds, sql`${(trustedMs - timeOfId(eventId)) / 1000}::float8`),
        ),
      ),
    db
      .select()
      .from(captures)
      .where(and(eq(captures.workspace_id, workspaceId), eq(captures.id, readingEventId(eventId, 0)))),
  ]);
  return {
    event,
    reading: {
      state: kept ? "available" : "expired",
      values: kept ? parseExactly(kept.content) : null,
      timestamp: iso(event.reading_ms),
      received_at: iso(timeOfId(eventId)),
      time_source: event.time_source,
      late: event.late ?? false,
      wire_id: event.wire_id,
      slot: event.slot,
      sequence: event.sequence,
      batch_index: Number.parseInt(eventId.slice(32, 34), 16),
      source: capture?.source ?? null,
    },
    stages: [
      stage("received", "gateway", capture?.received_ms),
      stage("authenticated", "gateway", capture?.authenticated_ms),
      stage("decoded", "gateway", capture?.decoded_ms),
      stored,
    ],
  };
}
