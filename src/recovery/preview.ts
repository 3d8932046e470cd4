import { sql } from "drizzle-orm";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import { asSeenBy, inSnapshotFor } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { MAX_MANUAL_CYCLES } from "../history/search/failures.ts";
import type { DeliveryFilter } from "../history/search/filter.ts";
import { countUpTo, findIds, intersect } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import {
  HAS_MANUAL_CYCLE,
  type RecoveryAction,
  type RetriedStatus,
  readStandings,
  retryable,
  type Standing,
} from "../queue/eligibility.ts";
import { underLock } from "../queue/ledger.ts";
import { assess, type Obstacle } from "./assess.ts";
import { type Exclusions, foreseeExclusions, retriedStatusIn } from "./bulk-scope.ts";
import { MAX_DELIVERY_IDS, type PreviewInput } from "./input.ts";
import { type Override, overrideOf } from "./override.ts";

export type Preview = {
  /** The eligible ones. Under a filter: the oldest 100 of its status, or else of failures and then skipped ones. */
  delivery_ids: string[];
  total: number;
  total_capped: boolean;
  /** How many of the total are skipped deliveries, which a sweep takes only if asked. */
  total_skipped: number;
  /** How many of the total the present rules would keep from being sent, and how many of those are skipped already. */
  total_excluded: number;
  total_skipped_excluded: number;
  /** There were too many to read, so the rules may exclude more. */
  excluded_capped: boolean;
  /** How many of the total would use their last manual cycle. */
  total_last_cycle: number;
  /** The same two of `delivery_ids`. */
  excluded_ids: string[];
  last_cycle_ids: string[];
  obstacles: Obstacle[];
};

type StatusPreview = {
  status: RetriedStatus;
  oldest: string[];
  count: number;
  excluded: Exclusions;
  lastCycles: number;
};

const MAX_TOTAL = 10_000;
const LAST_CYCLE = MAX_MANUAL_CYCLES - 1;

function lastCycleIds(standings: Standing[], excluded: Set<string>): string[] {
  return standings.flatMap(({ id, manual_cycles }) => (manual_cycles === LAST_CYCLE && !excluded.has(id) ? id : []));
}

/** What a retry would do with the filter's deliveries of one status, counted up to `most`. */
async function previewStatus(
  snapshot: Snapshot,
  filter: DeliveryFilter,
  status: RetriedStatus,
  most: number,
  override: Override,
): Promise<StatusPreview> {
  const selection = intersect(retryable(snapshot, filter, [status]), override ? {} : HAS_MANUAL_CYCLE);
  const oldest = await findIds(snapshot, selection, { newestFirst: false, limit: MAX_DELIVERY_IDS });
  const count = oldest.length < MAX_DELIVERY_IDS ? oldest.length : await countUpTo(snapshot, selection, most);
  const excluded = await foreseeExclusions(snapshot, filter, selection);
  const isLast = sql`d.manual_cycles = ${LAST_CYCLE} and d.id <> all(${sql.param(excluded.ids)}::uuid[])`;
  const lastCycles = await countUpTo(snapshot, intersect(selection, { where: [isLast], implied: [] }), MAX_TOTAL);
  return { status, oldest, count, excluded, lastCycles };
}

async function previewFilter(snapshot: Snapshot, filter: DeliveryFilter, override: Override): Promise<Preview> {
  const only = retriedStatusIn(filter);
  const parts: StatusPreview[] = [];
  let found = 0;
  for (const status of only ? [only] : (["failed", "skipped"] as const)) {
    if (found > MAX_TOTAL) break;
    const part = await previewStatus(snapshot, filter, status, MAX_TOTAL + 1 - found, override);
    parts.push(part);
    found += part.count;
  }
  const total = Math.min(found, MAX_TOTAL);
  const skipped = parts.find(({ status }) => status === "skipped");
  const total_skipped = Math.max(0, total - found + (skipped?.count ?? 0));
  const delivery_ids = parts.flatMap(({ oldest }) => oldest).slice(0, MAX_DELIVERY_IDS);
  const excluded = new Set(parts.flatMap((part) => part.excluded.ids));
  return {
    delivery_ids,
    total,
    total_capped: found > MAX_TOTAL,
    total_skipped,
    total_excluded: Math.min(excluded.size, total),
    total_skipped_excluded: Math.min(skipped?.excluded.ids.length ?? 0, total_skipped),
    excluded_capped: parts.some((part) => !part.excluded.complete),
    total_last_cycle: parts.reduce((sum, part) => sum + part.lastCycles, 0),
    excluded_ids: delivery_ids.filter((id) => excluded.has(id)),
    last_cycle_ids: lastCycleIds(await readStandings(snapshot, delivery_ids), excluded),
    obstacles: [],
  };
}

function previewNamed(
  app: App,
  actor: Actor,
  action: RecoveryAction,
  ids: string[],
  override: Override,
): Promise<Preview> {
  return authorizedTransaction(app, actor, "portal_manage", async ({ ledger, workspace }) => {
    const { eligible, excluded, obstacles } = await assess(
      await asSeenBy(actor, underLock(ledger, actor.workspace_id)),
      workspace,
      action,
      ids,
      override,
    );
    const skipped = eligible.filter(({ status }) => status === "skipped");
    const last_cycle_ids = action === "cancel" ? [] : lastCycleIds(eligible, excluded);
    return {
      delivery_ids: eligible.map(({ id }) => id),
      total: eligible.length,
      total_capped: false,
      total_skipped: skipped.length,
      total_excluded: excluded.size,
      total_skipped_excluded: skipped.filter(({ id }) => excluded.has(id)).length,
      excluded_capped: false,
      total_last_cycle: last_cycle_ids.length,
      excluded_ids: [...excluded],
      last_cycle_ids,
      obstacles,
    };
  });
}

/** Changes nothing, and does not count as an action. */
export async function previewRecovery(app: App, actor: Actor, input: PreviewInput): Promise<Preview> {
  requireRole(actor, "portal_manage");
  const { filter = {}, action, delivery_ids } = input;
  const override = overrideOf(actor, input);
  if (action && delivery_ids) return previewNamed(app, actor, action, delivery_ids, override);
  return inSnapshotFor(app, actor, (snapshot) => previewFilter(snapshot, filter, override));
}
