import { Problem, tooMany } from "../platform/errors.ts";
import { isBehind } from "./behind.ts";
import type { Lane, LaneRow, Workspace, WorkspaceRow } from "./ledger.ts";

// Lanes that are behind fill the reserve, and then half of the ceiling. The other half is kept for healthy lanes.
// Without a reserve there is one strict ceiling for all.

const DEFAULT_RESERVE_FACTOR = 50;
const RETRY_AFTER_SECONDS = 5;

type Counters = Pick<LaneRow, "backlog" | "reserved" | "presence">;

export function outageReserve(limits: Pick<WorkspaceRow, "outage_reserve" | "max_pending">): number {
  return limits.outage_reserve ?? DEFAULT_RESERVE_FACTOR * limits.max_pending;
}

export function reserveRoom(workspace: WorkspaceRow): number {
  return Math.max(0, outageReserve(workspace) - workspace.reserved);
}

/** What a lane or a workspace has against `max_pending`. */
export function countedBacklog({ backlog, reserved, presence }: Counters): number {
  return backlog - reserved - presence;
}

function sumCounted(lanes: Counters[]): number {
  return lanes.reduce((sum, lane) => sum + countedBacklog(lane), 0);
}

/** How much of the ceiling the lanes that are behind may use. */
export function behindAllowance(workspace: WorkspaceRow): number {
  return outageReserve(workspace) === 0 ? workspace.max_pending : Math.floor(workspace.max_pending / 2);
}

/** How many more deliveries the lanes that are `behind` can take between them. */
export function roomForBehind(workspace: WorkspaceRow, behind: Counters[]): number {
  const healthy = countedBacklog(workspace) - sumCounted(behind);
  const allowance = Math.max(0, Math.min(behindAllowance(workspace), workspace.max_pending - healthy));
  return Math.max(0, reserveRoom(workspace) + allowance - sumCounted(behind));
}

function countBehind(lanes: Lane[], nowMs: number): number {
  return lanes.filter((lane) => isBehind(lane, nowMs)).length;
}

function lanesBehind(workspace: Workspace, nowMs: number): Lane[] {
  return [...workspace.lanes.values()].filter((lane) => isBehind(lane, nowMs));
}

/** Whether one more delivery for each entry of `lanes` fits under `share` of the ceiling. */
export function fitsUnderCeiling(workspace: Workspace, lanes: Lane[], nowMs: number, share = 1): boolean {
  const ceiling = Math.ceil(workspace.max_pending * share);
  const allowance = Math.ceil(behindAllowance(workspace) * share);
  const counted = countedBacklog(workspace);
  if (lanes.length === 0 || counted + lanes.length <= allowance) return true;
  if (outageReserve(workspace) === 0) return false;

  const addedBehind = countBehind(lanes, nowMs);
  const addedHealthy = lanes.length - addedBehind;
  const behind = sumCounted(lanesBehind(workspace, nowMs));
  const pastReserve = Math.max(0, behind + addedBehind - reserveRoom(workspace));
  if (addedBehind > 0 && pastReserve > allowance) return false;
  if (addedHealthy === 0 && pastReserve === 0) return true;
  // A lane can fall behind with more than the allowance already queued. Healthy lanes don't pay for the excess.
  return counted - behind + addedHealthy + Math.min(pastReserve, allowance) <= ceiling;
}

/** Whether the deliveries would be refused even with nothing queued. */
export function canNeverFit(workspace: Workspace, lanes: Lane[], nowMs: number): boolean {
  if (lanes.length <= workspace.max_pending) return false;
  const empty = { ...workspace, backlog: 0, reserved: 0, presence: 0, lanes: new Map() };
  return !fitsUnderCeiling(empty, lanes, nowMs);
}

/** The answer to a request whose deliveries, one for each entry of `lanes`, don't fit. `outcome` ends the message. */
export function ceilingProblem(workspace: Workspace, lanes: Lane[], nowMs: number, outcome: string): Problem {
  const { max_pending } = workspace;
  if (canNeverFit(workspace, lanes, nowMs)) {
    const message = `This request makes ${lanes.length} deliveries, and the workspace's max_pending is ${max_pending}. Split it, or have the operator raise the limit.`;
    return new Problem(413, "too_many_deliveries", `${message} ${outcome}`, { deliveries: lanes.length, max_pending });
  }
  const healthy = lanes.filter((lane) => !isBehind(lane, nowMs));
  // Destinations go unnamed, since a publisher's key may not read them.
  const cause =
    outageReserve(workspace) > 0 && fitsUnderCeiling(workspace, healthy, nowMs)
      ? "A destination that wants this is behind, and the room for its backlog is used up. The overview names it."
      : `This would take the workspace over max_pending (${max_pending} deliveries).`;
  return tooMany("ceiling", `${cause} ${outcome}`, RETRY_AFTER_SECONDS);
}
