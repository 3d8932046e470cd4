import type { Tally } from "../db/tables/cell/live.ts";
import type { Lane, Ledger, Workspace } from "./ledger.ts";

// The running minute's counts ride on rows that the transaction writes anyway. Readers add them to the minute tables.

function minuteOf(ms: number): number {
  return ms - (ms % 60_000);
}

export function countEvents(ledger: Ledger, workspace: Workspace, count: number): void {
  const minute = minuteOf(ledger.nowMs);
  if (workspace.tally_ms !== minute) {
    const { workspace_id, tally_ms: minute_ms, tally_events: events } = workspace;
    if (events > 0) ledger.rows.workspaceMinutes.push({ workspace_id, minute_ms, events });
    workspace.tally_ms = minute;
    workspace.tally_events = 0;
  }
  workspace.tally_events += count;
}

export function closeLaneMinute(ledger: Ledger, lane: Lane): void {
  const { workspace_id, destination_id, tally_ms: minute_ms, tally } = lane;
  if (Object.keys(tally).length > 0)
    ledger.rows.destinationMinutes.push({ workspace_id, destination_id, minute_ms, ...tally });
  lane.tally_ms = minuteOf(ledger.nowMs);
  lane.tally = {};
}

export function countOnLane(ledger: Ledger, lane: Lane, what: keyof Tally, count = 1): void {
  if (lane.tally_ms !== minuteOf(ledger.nowMs)) closeLaneMinute(ledger, lane);
  lane.tally[what] = (lane.tally[what] ?? 0) + count;
}
