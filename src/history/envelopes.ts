import { and, eq, sql } from "drizzle-orm";
import { payloads } from "../db/tables/history.ts";
import { firstIdAt } from "../events/ids.ts";
import { parseExactly } from "../platform/json.ts";
import type { Settings } from "../platform/settings.ts";
import { keysOf } from "./look-up.ts";
import type { Snapshot } from "./snapshot.ts";

/** Payloads below this key have expired, whether or not they have been cleaned away. */
export function firstLiveId(settings: Settings, trustedMs: number): string {
  return firstIdAt(trustedMs - settings.payloadRetentionSeconds * 1000 + 1);
}

/** By event ID. Expired ones are left out. */
export async function readLiveEnvelopes(snapshot: Snapshot, eventIds: string[]): Promise<Map<string, string>> {
  const firstLive = firstLiveId(snapshot.app.settings, snapshot.trustedMs);
  const live = eventIds.filter((id) => id >= firstLive);
  if (live.length === 0) return new Map();
  const rows = await snapshot.db
    .select({ event_id: payloads.event_id, envelope: payloads.envelope })
    .from(keysOf(snapshot.workspaceId, [...new Set(live)]))
    .innerJoin(
      payloads,
      and(eq(payloads.workspace_id, sql`wanted.workspace_id`), eq(payloads.event_id, sql`wanted.id`)),
    );
  return new Map(rows.map((row) => [row.event_id, row.envelope]));
}

/** Undefined for an envelope that has been damaged, which must not stop a sweep or hide the rest of the evidence. */
export function payloadOf(envelope: string): unknown {
  try {
    return (parseExactly(envelope) as { payload?: unknown }).payload;
  } catch {
    return undefined;
  }
}
