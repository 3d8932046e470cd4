import type { Lane, Ledger } from "../queue/ledger.ts";
import type { Report } from "../queue/settle.ts";

/** How long a lane holds a permit. One that has not been tried yet is `middling`. */
export type Pace = "quick" | "middling" | "slow";
export type ByPace = Record<Pace, number>;

const MIDDLING_FROM_MS = 250;
const SLOW_FROM_MS = 1000;

/** A request that is still running counts too, so a receiver that starts to hang is noticed before any timeout. */
export function paceOf(lane: Lane, nowMs: number): Pace {
  const runningMs = nowMs - (lane.leases[0]?.started_ms ?? nowMs);
  const expectedMs = Math.max(lane.request_ms ?? MIDDLING_FROM_MS, runningMs);
  if (expectedMs >= SLOW_FROM_MS) return "slow";
  return expectedMs >= MIDDLING_FROM_MS ? "middling" : "quick";
}

/** Brings the lanes' average request times up to date. The newest request weighs half, so a change shows at once. */
export function recordPace(ledger: Ledger, reports: Report[]): void {
  for (const { workspace_id, destination_id, parts } of reports) {
    const lane = ledger.workspaces.get(workspace_id)?.lanes.get(destination_id);
    const elapsedMs = parts.find((part) => part.sent)?.result.elapsed_ms ?? null;
    if (!lane || elapsedMs === null) continue;
    lane.request_ms = Math.round(((lane.request_ms ?? elapsedMs) + elapsedMs) / 2);
  }
}

/** Adds to the set the workspaces that have a quick lane. It outlives the round, because rounds don't load idle lanes. */
export function noteQuickLanes(ledger: Ledger, withQuickLanes: Set<string>): void {
  for (const [id, { lanes }] of ledger.workspaces) {
    if (!withQuickLanes.has(id) && lanes.values().some((lane) => paceOf(lane, ledger.nowMs) === "quick"))
      withQuickLanes.add(id);
  }
}

/**
 * How many more requests may start under a concurrency limit: in all (`quick`), for lanes that are not quick
 * (`middling`), and for slow ones. A quarter of the limit is kept from slow lanes, and an eighth for quick ones if
 * there are any, but never more than `mostKept`. These are caps on what the slower lanes hold, so busy quick lanes
 * can't starve them.
 */
export function roomUnder(limit: number, held: ByPace, anyQuick: boolean, mostKept = limit): ByPace {
  const usable = (kept: number): number => limit - Math.min(kept, mostKept, limit - 1);
  return {
    quick: limit - held.quick - held.middling - held.slow,
    middling: usable(anyQuick ? Math.floor(limit / 8) : 0) - held.middling - held.slow,
    slow: usable(Math.ceil(limit / 4)) - held.slow,
  };
}

/** What the caps on slower lanes leave for this pace, whatever is free in all. */
export function capLeft(room: ByPace, pace: Pace): number {
  if (pace === "quick") return Infinity;
  return pace === "slow" ? Math.min(room.slow, room.middling) : room.middling;
}

export function useRoom(room: ByPace, pace: Pace, requests: number): void {
  room.quick -= requests;
  if (pace !== "quick") room.middling -= requests;
  if (pace === "slow") room.slow -= requests;
}
