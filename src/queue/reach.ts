import { payloadTermSeconds } from "../history/payload-term.ts";
import type { Settings } from "../platform/settings.ts";
import { isBehind, type LaneState, limitPerSecond } from "./behind.ts";
import { fitsUnderCeiling, outageReserve } from "./ceiling.ts";
import { stoppageOf } from "./lane.ts";
import type { Lane, Ledger, Workspace } from "./ledger.ts";

// A lane's reach is what it can send within the payload retention. An event queued beyond it would be acknowledged and
// then expire unsent, so it is refused while its sender still has it.

export type Retention = Pick<Settings, "payloadRetentionSeconds">;

/** The rest of the retention is left for retries and for swings in the receiver's speed. */
const RETENTION_SHARE = 0.9;

/** The events a second that leave at the lane's limits, with requests as long as its recent ones. */
export function pacePerSecond(lane: LaneState): number {
  const { limits, batch } = lane.destination;
  const connections = Math.min(limits.concurrency, lane.workspace.concurrency);
  return Math.min(limitPerSecond(lane), (connections * batch.max_events * 1000) / (lane.request_ms ?? 0));
}

/** How many more deliveries the lane can reach. A stopped lane has no pace, and a strict ceiling is the only limit. */
export function roomInReach(lane: LaneState, retention: Retention, nowMs: number): number {
  if (stoppageOf(lane, nowMs) !== null || outageReserve(lane.workspace) === 0) return Infinity;
  return Math.max(
    0,
    Math.floor(pacePerSecond(lane) * payloadTermSeconds(retention, lane.workspace) * RETENTION_SHARE) - lane.backlog,
  );
}

/** Whether new events may be accepted that make one delivery for each entry of `lanes`. */
export function hasRoomFor({ app, nowMs }: Ledger, workspace: Workspace, lanes: Lane[]): boolean {
  if (!fitsUnderCeiling(workspace, lanes, nowMs)) return false;
  const added = new Map<Lane, number>();
  for (const lane of lanes) added.set(lane, (added.get(lane) ?? 0) + 1);
  return added
    .entries()
    .every(([lane, count]) => !isBehind(lane, nowMs) || count <= roomInReach(lane, app.settings, nowMs));
}
