import { type Problem, tooMany } from "../platform/errors.ts";
import { isInOutage } from "./backlog.ts";
import type { Lane, Workspace, WorkspaceRow } from "./ledger.ts";

const DEFAULT_RESERVE_FACTOR = 50;

export function outageReserve(limits: Pick<WorkspaceRow, "outage_reserve" | "max_pending">): number {
  return limits.outage_reserve ?? DEFAULT_RESERVE_FACTOR * limits.max_pending;
}

export function reserveRoom(workspace: Workspace): number {
  return Math.max(0, outageReserve(workspace) - workspace.reserved);
}

/** What counts against `max_pending`. */
export function countedBacklog(workspace: Pick<WorkspaceRow, "backlog" | "reserved">): number {
  return workspace.backlog - workspace.reserved;
}

/** Whether one more delivery for each entry of `lanes` fits under `share` of the ceiling. */
export function fitsUnderCeiling(workspace: Workspace, lanes: Lane[], nowMs: number, share = 1): boolean {
  let inOutage = 0;
  for (const lane of lanes) if (isInOutage(lane, nowMs)) inOutage += 1;
  const counted = lanes.length - Math.min(inOutage, reserveRoom(workspace));
  return counted === 0 || countedBacklog(workspace) + counted <= Math.ceil(workspace.max_pending * share);
}

export function ceilingProblem(workspace: Workspace): Problem {
  return tooMany(
    "ceiling",
    `This would take the workspace over max_pending (${workspace.max_pending} deliveries). Nothing was stored.`,
    5,
  );
}
