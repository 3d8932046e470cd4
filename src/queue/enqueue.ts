import {
  ALERT_PREFIX,
  type EventContent,
  makeEvent,
  type NewEvent,
  PRESENCE_TYPES,
  TEST_TYPE,
} from "../events/event.ts";
import { deliveryIdOf, newId } from "../events/ids.ts";
import { exclusionOf, renderingOf } from "../events/routing.ts";
import { ruleMatches } from "../events/rule.ts";
import { addToBacklog } from "./backlog.ts";
import { fitsUnderCeiling } from "./ceiling.ts";
import { TEST_DUE_MS } from "./lane.ts";
import type { Lane, Ledger, Workspace } from "./ledger.ts";
import { probeWithNewEvent } from "./probes.ts";
import { countEvent, countOnLane } from "./tally.ts";

type Route = { event: NewEvent; queued: Lane[]; skipped: Lane[] };

export type SystemEvent = Pick<EventContent, "type" | "payload" | "device" | "resource" | "severity">;

function routeOf(workspace: Workspace, event: NewEvent, except?: string): Route {
  const route: Route = { event, queued: [], skipped: [] };
  for (const lane of workspace.lanes.values()) {
    const { destination } = lane;
    if (destination.id === except || exclusionOf(destination, event)) continue;
    (destination.rule && !ruleMatches(destination.rule, event.payload) ? route.skipped : route.queued).push(lane);
  }
  return route;
}

function store(ledger: Ledger, workspace: Workspace, { event, queued, skipped }: Route, dueMs: number): void {
  ledger.rows.events.push(event);
  countEvent(ledger, workspace);
  let position = 0;
  const addDelivery = ({ destination }: Lane, skippedBy: string | null): void => {
    position += 1;
    const id = deliveryIdOf(event.id, position);
    ledger.rows.deliveries.push({
      workspace_id: event.workspace_id,
      id,
      destination_id: destination.id,
      device_id: event.device_id,
      protocol: event.protocol,
      event_type: event.type,
      correlation_id: event.correlation_id,
      rendering: renderingOf(destination),
      skipped_by: skippedBy,
      mac: ledger.app.keyring.deliveryMac(event.workspace_id, destination.id, id, event.envelope),
      due_ms: dueMs,
      envelope_bytes: Buffer.byteLength(event.envelope),
      is_alert: event.type.startsWith(ALERT_PREFIX),
    });
  };
  for (const lane of queued) {
    addDelivery(lane, null);
    addToBacklog(lane, dueMs, ledger.nowMs, PRESENCE_TYPES.includes(event.type));
    if (dueMs !== TEST_DUE_MS) probeWithNewEvent(lane, ledger.nowMs);
    countOnLane(ledger, lane, "queued");
  }
  for (const lane of skipped) {
    if (lane.destination.record_skipped) addDelivery(lane, JSON.stringify(lane.destination.rule));
    countOnLane(ledger, lane, "skipped");
  }
}

/** An entry for each delivery that the events would queue. */
export function lanesWanting(workspace: Workspace, events: NewEvent[]): Lane[] {
  return events.flatMap((event) => routeOf(workspace, event).queued);
}

/** Takes all of the events with their deliveries, or none when they would pass the ceiling. */
export function acceptEvents(ledger: Ledger, workspace: Workspace, events: NewEvent[]): boolean {
  const routes = events.map((event) => routeOf(workspace, event));
  const lanes: Lane[] = [];
  for (const route of routes) for (const lane of route.queued) lanes.push(lane);
  if (!fitsUnderCeiling(workspace, lanes, ledger.nowMs)) return false;
  for (const route of routes) store(ledger, workspace, route, ledger.nowMs);
  return true;
}

function systemEvent({ stampMs }: Ledger, { workspace_id }: Workspace, content: SystemEvent): NewEvent {
  return makeEvent({ ...content, id: newId(stampMs), workspace_id, protocol: "system", timeMs: stampMs });
}

/** Returns the event's ID. The ceiling does not apply, so that an admin can always act. */
export function emitSystemEvent(ledger: Ledger, workspace: Workspace, content: SystemEvent, except?: string): string {
  const event = systemEvent(ledger, workspace, content);
  store(ledger, workspace, routeOf(workspace, event, except), ledger.nowMs);
  return event.id;
}

/** Queues a test event for this lane alone, ahead of its backlog. */
export function enqueueTest(ledger: Ledger, lane: Lane): { event_id: string; delivery_id: string } {
  const payload = { destination_id: lane.destination_id, destination_name: lane.destination.name };
  const event = systemEvent(ledger, lane.workspace, { type: TEST_TYPE, payload });
  store(ledger, lane.workspace, { event, queued: [lane], skipped: [] }, TEST_DUE_MS);
  return { event_id: event.id, delivery_id: deliveryIdOf(event.id, 1) };
}
