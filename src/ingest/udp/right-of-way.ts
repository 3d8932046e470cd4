import type { NewEvent } from "../../events/event.ts";
import { isBehind } from "../../queue/behind.ts";
import { canNeverFit, outageReserve } from "../../queue/ceiling.ts";
import { acceptEvents, lanesWanting } from "../../queue/enqueue.ts";
import type { Ledger, Workspace } from "../../queue/ledger.ts";
import type { Arrival } from "./arrival.ts";
import type { Sender } from "./senders.ts";

// A large frame that waits for room must not be overtaken for ever by its device's smaller ones. They would push it out
// of the replay window, and a spool would take their receipts as proof that the gateway will never accept it.

/** Half the replay window. */
const MAX_OVERTAKING = 32;
/** Longer than the device kit's longest wait between resends. */
const REMEMBERED_MS = 45_000;

type Waiting = { sequence: number; destinationIds: Set<string>; untilMs: number };

/** Each credential's oldest frame that is being resent for lack of room. */
const waitingFrames = new WeakMap<Sender, Waiting>();

function waitingFrameOf(sender: Sender): Waiting | undefined {
  const waiting = waitingFrames.get(sender);
  return waiting && waiting.untilMs > performance.now() ? waiting : undefined;
}

function noteWaiting({ nowMs }: Ledger, workspace: Workspace, { sender, header }: Arrival, events: NewEvent[]): void {
  const lanes = lanesWanting(workspace, events);
  if (canNeverFit(workspace, lanes, nowMs)) return;
  // Frames for healthy destinations alone, such as alarms, don't compete for the room of those that are behind.
  const behind = outageReserve(workspace) === 0 ? [] : lanes.filter((lane) => isBehind(lane, nowMs));
  const destinationIds = new Set((behind.length > 0 ? behind : lanes).map((lane) => lane.destination_id));
  waitingFrames.set(sender, { sequence: header.sequence, destinationIds, untilMs: performance.now() + REMEMBERED_MS });
}

/** Accepts a frame's events, unless they don't fit or a much older frame of the credential waits for the same room. */
export function acceptByRightOfWay(
  ledger: Ledger,
  workspace: Workspace,
  arrival: Arrival,
  events: NewEvent[],
): boolean {
  const { sender, header, isCopy } = arrival;
  const waiting = waitingFrameOf(sender);
  if (waiting && header.sequence - waiting.sequence >= MAX_OVERTAKING) {
    if (lanesWanting(workspace, events).some((lane) => waiting.destinationIds.has(lane.destination_id))) return false;
  }
  if (acceptEvents(ledger, workspace, events)) {
    if (header.sequence === waiting?.sequence) waitingFrames.delete(sender);
    return true;
  }
  if (isCopy && header.sequence <= (waiting?.sequence ?? Infinity)) noteWaiting(ledger, workspace, arrival, events);
  return false;
}
