import { HOUR_MS, MINUTE_MS } from "../platform/time.ts";
import { alertAbout } from "./alerts.ts";
import { isBehind } from "./behind.ts";
import { forecastOf, isFallingBehind, marginOf, outlookOf } from "./forecast.ts";
import { stoppageOf } from "./lane.ts";
import type { Lane, Ledger, Workspace } from "./ledger.ts";

const LEVELS = { none: 0, early: 1, last: 2 };
/** Half of what makes a lane behind, so that one which hovers there alerts once. */
const CAUGHT_UP_MS = MINUTE_MS / 2;

function setLevel(lane: Lane, level: number): void {
  lane.behind_alert_level = level;
}

/** Alerts when a lane starts to fall behind, and again when the room is nearly full unless that was soon to come. */
export function noticeFallingBehind(ledger: Ledger, workspace: Workspace): void {
  const { nowMs } = ledger;
  const candidates: Lane[] = [];
  for (const lane of workspace.lanes.values()) {
    const level = lane.behind_alert_level;
    if (level > LEVELS.none && !isBehind(lane, nowMs, CAUGHT_UP_MS)) setLevel(lane, LEVELS.none);
    // A lane that this transaction resumes still has the trend of its outage.
    const isResuming = lane.stopped_since_ms !== null && stoppageOf(lane, nowMs) === null;
    if (level < LEVELS.last && !isResuming && isBehind(lane, nowMs)) candidates.push(lane);
  }
  // A backlog grows only in a transaction that holds every lane.
  if (candidates.length === 0 || !workspace.hasAllLanes) return;

  const outlook = outlookOf(workspace, [...workspace.lanes.values()], ledger.app.settings, nowMs);
  for (const lane of candidates) {
    const { secondsLeft, isNearlyFull } = marginOf(lane, outlook, nowMs);
    const isImminent = isNearlyFull || (secondsLeft ?? Infinity) * 1000 <= HOUR_MS;
    const isNews = lane.behind_alert_level === LEVELS.none || isNearlyFull;
    if (!isNews || !isFallingBehind(lane, outlook, nowMs)) continue;
    setLevel(lane, isImminent ? LEVELS.last : LEVELS.early);
    alertAbout(ledger, lane, "falling_behind", { backlog: lane.backlog, ...forecastOf(lane, outlook, nowMs) });
  }
}
