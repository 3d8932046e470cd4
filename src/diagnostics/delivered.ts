import { type Actor, requireRole } from "../accounts/actor.ts";
import { inSnapshotFor } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { selectionOf } from "../history/search/filter.ts";
import { countUpTo } from "../history/search/selection.ts";
import { DAY_MS } from "../platform/time.ts";
import { readCounts, sumOf } from "./counts.ts";

/** Live pages ask every few seconds, so a longer list is not counted. */
const MOST_COUNTED = 1000;

/**
 * `delivered` counts by the time of delivery, replays included. The list of deliveries goes by the time of acceptance,
 * and `listed` is its length for the same period, or null if that is too long to count.
 */
export type DeliveredSince = { delivered: number; listed: number | null };

export function deliveredSince(app: App, actor: Actor, from: Date, destination_id?: string): Promise<DeliveredSince> {
  // The portal asks about one destination, on a page that refuses any that it may not see.
  requireRole(actor, destination_id ? "portal_view" : "viewer");
  return inSnapshotFor(app, actor, async (snapshot) => {
    const span = { fromMs: from.getTime(), stepMs: DAY_MS };
    const { delivered } = sumOf(await readCounts(snapshot, span, { apart: false, only: destination_id }));
    if (delivered > MOST_COUNTED) return { delivered, listed: null };
    const list = selectionOf(snapshot, { status: "delivered", from, destination_id });
    return { delivered, listed: await countUpTo(snapshot, list, MOST_COUNTED + 1) };
  });
}
