import { sql } from "drizzle-orm";
import * as v from "valibot";
import type { sweeps } from "../db/tables/cell/recovery.ts";
import { deliveryFilter } from "../history/search/filter.ts";
import { intersect, type Selection } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { iso } from "../platform/time.ts";
import { exhaustedSince } from "../queue/auto-recovery.ts";
import { HAS_MANUAL_CYCLE, retryable } from "../queue/eligibility.ts";
import { retriedStatusIn } from "./bulk-scope.ts";

export type SweepRow = typeof sweeps.$inferSelect;
type Scope = Pick<SweepRow, "filter" | "include_skipped" | "override_cycle_limit" | "outage_from" | "created_at">;

/** What a sweep has yet to retry or has passed over: the eligible deliveries that had ended when it began. */
export function sweepSelection(snapshot: Snapshot, sweep: Scope): Selection {
  const filter = v.parse(deliveryFilter, sweep.filter);
  const status = retriedStatusIn(filter) ?? "failed";
  const eligible = retryable(
    snapshot,
    filter,
    sweep.include_skipped && status !== "skipped" ? [status, "skipped"] : [status],
  );
  const manualLimit = sweep.override_cycle_limit ? {} : HAS_MANUAL_CYCLE;
  return intersect(
    intersect(eligible, sweep.outage_from ? { where: [exhaustedSince(sweep.outage_from)] } : manualLimit),
    {
      // What seems to end in the future ended before the clock was set back.
      where: [sql`(d.finished_at <= ${iso(sweep.created_at)} or d.finished_at > ${iso(snapshot.nowMs + 1)})`],
    },
  );
}
