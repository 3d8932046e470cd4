import type { events, Protocol } from "../db/tables/history.ts";

export const READING_TYPE = "telemetry.received";
export const PRESENCE_TYPES = ["device.offline", "device.online"];
export const TEST_TYPE = "waybill.test";
export const ALERT_PREFIX = "waybill.alert.";

export type ReadingOrigin = Pick<typeof events.$inferSelect, "wire_id" | "sequence" | "slot" | "time_source" | "late">;

export type EventContent = {
  id: string;
  workspace_id: string;
  protocol: Protocol;
  type: string;
  /** For a reading, its own time. */
  timeMs: number;
  payload: unknown;
  /** A publisher's own text of the payload, on one line. It keeps digits and key order, which parsing loses. */
  payloadJson?: string;
  version?: number;
  severity?: number;
  device?: { id: string; name: string; external_id: string | null };
  resource?: { type: string; id: string; version?: unknown };
  correlation_id?: string;
  origin?: ReadingOrigin & { received_ms: number };
};

/** An event as it is stored. The fields after `correlation_id` are set for readings only. */
export type NewEvent = Pick<EventContent, "id" | "workspace_id" | "protocol" | "type" | "payload"> & {
  envelope: string;
  device_id: string | null;
  correlation_id: string | null;
  reading_ms: number | null;
  content: string | null;
} & Partial<ReadingOrigin>;

/** Formats times, remembering the last: the events of one commit mostly share theirs. */
function timeFormatter(): (ms: number) => string {
  let lastMs = Number.NaN;
  let lastText = "";
  return (ms) => {
    if (ms !== lastMs) [lastMs, lastText] = [ms, new Date(ms).toISOString()];
    return lastText;
  };
}
const formatTimestamp = timeFormatter();
const formatReceivedAt = timeFormatter();

/** Serialises the envelope, once and for all. */
export function makeEvent(event: EventContent): NewEvent {
  const { id, workspace_id, protocol, type, payload, device, origin } = event;
  const content = event.payloadJson ?? JSON.stringify(payload);
  const head = JSON.stringify({
    id,
    type,
    version: event.version ?? 1,
    workspace_id,
    timestamp: formatTimestamp(event.timeMs),
    received_at: origin && formatReceivedAt(origin.received_ms),
    time_source: origin?.time_source,
    late: origin?.late || undefined,
    device_id: device?.id,
    device_name: device?.name,
    device_external_id: device?.external_id ?? undefined,
    resource: event.resource,
    correlation_id: event.correlation_id,
    severity: event.severity,
  });
  return {
    id,
    workspace_id,
    protocol,
    type,
    payload,
    envelope: `${head.slice(0, -1)},"payload":${content}}`,
    device_id: device?.id ?? null,
    // A reading's correlation ID can be read off its own ID, so it is neither stored nor indexed.
    correlation_id: origin ? null : (event.correlation_id ?? null),
    reading_ms: origin ? event.timeMs : null,
    content: origin ? content : null,
    wire_id: origin?.wire_id,
    sequence: origin?.sequence,
    slot: origin?.slot,
    time_source: origin?.time_source,
    late: origin?.late,
  };
}
