import { type Actor, requireRole } from "../accounts/actor.ts";
import { act } from "../accounts/authorized-transaction.ts";
import type { App } from "../app.ts";
import type { DeliveryFilter } from "../history/search/filter.ts";
import { countUpTo, findIds, intersect } from "../history/search/selection.ts";
import { inSnapshot, type Snapshot } from "../history/snapshot.ts";
import { HAS_MANUAL_CYCLE, type RecoveryAction, retryable } from "../queue/eligibility.ts";
import { underLock } from "../queue/ledger.ts";
import { assess, type Obstacle } from "./assess.ts";
import { MAX_DELIVERY_IDS, type PreviewInput } from "./input.ts";

export type Preview = {
  /** The eligible ones. Under a filter: the oldest 100 failures, with skipped ones after them. */
  delivery_ids: string[];
  total: number;
  total_capped: boolean;
  /** How many of the total are skipped deliveries, which a sweep takes only if asked. */
  total_skipped: number;
  /** Named deliveries that are eligible, but that the present rule would keep from being sent. */
  excluded_ids: string[];
  obstacles: Obstacle[];
};

const MAX_TOTAL = 10_000;

async function previewFilter(snapshot: Snapshot, filter: DeliveryFilter): Promise<Preview> {
  const delivery_ids: string[] = [];
  const counts = { failed: 0, skipped: 0 };
  for (const status of ["failed", "skipped"] as const) {
    if (counts.failed > MAX_TOTAL) break;
    const selection = intersect(retryable(snapshot, filter, [status]), HAS_MANUAL_CYCLE);
    const oldest = await findIds(snapshot, selection, { newestFirst: false, limit: MAX_DELIVERY_IDS });
    delivery_ids.push(...oldest.slice(0, MAX_DELIVERY_IDS - delivery_ids.length));
    counts[status] =
      oldest.length < MAX_DELIVERY_IDS
        ? oldest.length
        : await countUpTo(snapshot, selection, MAX_TOTAL + 1 - counts.failed);
  }
  const total = Math.min(counts.failed + counts.skipped, MAX_TOTAL);
  return {
    delivery_ids,
    total,
    total_capped: counts.failed + counts.skipped > MAX_TOTAL,
    total_skipped: Math.max(0, total - counts.failed),
    excluded_ids: [],
    obstacles: [],
  };
}

function previewNamed(app: App, actor: Actor, action: RecoveryAction, ids: string[]): Promise<Preview> {
  return act(app, actor, "admin", async ({ ledger, workspace }) => {
    const { eligible, excluded, obstacles } = await assess(
      underLock(ledger, actor.workspace_id),
      workspace,
      action,
      ids,
    );
    return {
      delivery_ids: eligible.map(({ id }) => id),
      total: eligible.length,
      total_capped: false,
      total_skipped: eligible.filter(({ status }) => status === "skipped").length,
      excluded_ids: [...excluded],
      obstacles,
    };
  });
}

/** Changes nothing, and does not count as an action. */
export async function previewRecovery(app: App, actor: Actor, input: PreviewInput): Promise<Preview> {
  requireRole(actor, "admin");
  const { filter = {}, action, delivery_ids } = input;
  if (action && delivery_ids) return previewNamed(app, actor, action, delivery_ids);
  return inSnapshot(app, actor.workspace_id, (snapshot) => previewFilter(snapshot, filter));
}
