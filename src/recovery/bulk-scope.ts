import { and, eq, isNotNull, isNull } from "drizzle-orm";
import { destinations } from "../db/tables/cell/destinations.ts";
import { inByteGroups } from "../history/byte-groups.ts";
import type { DeliveryFilter } from "../history/search/filter.ts";
import { findIds, intersect, type Selection } from "../history/search/selection.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { RETRIED_STATUSES, type RetriedStatus, readStandings } from "../queue/eligibility.ts";
import { excludedByRule, isUnderRule } from "../queue/reconsider.ts";

/** What one request reads to foresee the rules' decisions. */
const JUDGED_DELIVERIES = 10_000;
const JUDGED_BYTES = 64 * 1024 * 1024;
const JUDGED_AT_ONCE = 500;

/** `complete` is false when there were too many to read, so that the rules may exclude others too. */
export type Exclusions = { ids: string[]; complete: boolean };

/** The filter's status, if a retry takes it. A retry in bulk then keeps to it, and ignores any other. */
export function retriedStatusIn({ status }: DeliveryFilter): RetriedStatus | undefined {
  return RETRIED_STATUSES.find((each) => each === status);
}

async function hasRules({ db, workspaceId }: Snapshot, { destination_id }: DeliveryFilter): Promise<boolean> {
  const chosen = destination_id ? eq(destinations.id, destination_id) : undefined;
  const ruled = and(isNotNull(destinations.rule), isNull(destinations.removed_at), chosen);
  return (await db.$count(destinations, and(eq(destinations.workspace_id, workspaceId), ruled))) > 0;
}

/** Those of the filter's selection that the present rules would keep from being sent. */
export async function foreseeExclusions(
  snapshot: Snapshot,
  filter: DeliveryFilter,
  selection: Selection,
): Promise<Exclusions> {
  const excluded: string[] = [];
  if (!(await hasRules(snapshot, filter))) return { ids: excluded, complete: true };
  let [rest, judged, bytes] = [selection, 0, 0];
  for (;;) {
    const ids = await findIds(snapshot, rest, { newestFirst: false, limit: JUDGED_AT_ONCE + 1 });
    const next = ids[JUDGED_AT_ONCE];
    const ruled = (await readStandings(snapshot, ids.slice(0, JUDGED_AT_ONCE))).filter(isUnderRule);
    const affordable = ruled.filter(({ envelope_bytes }) => {
      bytes += envelope_bytes ?? 0;
      return bytes <= JUDGED_BYTES;
    });
    for (const group of inByteGroups(affordable)) excluded.push(...(await excludedByRule(snapshot, group)));
    judged += JUDGED_AT_ONCE;
    if (bytes > JUDGED_BYTES || (next && judged >= JUDGED_DELIVERIES)) return { ids: excluded, complete: false };
    if (!next) return { ids: excluded, complete: true };
    rest = intersect(selection, { from: next });
  }
}
