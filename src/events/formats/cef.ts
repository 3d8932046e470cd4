import { clientAddressOf, isFailure, readAudit, readFacts, severityOf } from "./event-facts.ts";

type Value = string | number | null | undefined;

const ESCAPES: Record<string, string> = { "\\": "\\\\", "=": "\\=", "\n": "\\n", "\r": "\\r" };

/** CEF has no escape for other control characters or Unicode's line separators, so they become spaces. */
function escapeValue(text: string): string {
  return text.replace(/[\\=\u2028\u2029]|(?!\x7f)\p{Cc}/gu, (character) => ESCAPES[character] ?? " ");
}

/** JSON does have one, so the payload loses nothing. */
function escapeUnprintable(json: string): string {
  return json.replace(/[\u0080-\u009f\u2028\u2029]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function labelled(key: string, label: string, value: Value): Record<string, Value> {
  return value == null ? {} : { [`${key}Label`]: label, [key]: value };
}

/** One CEF line, without its line ending. The header needs no escaping: `EventType` allows no `|` or `\`. */
export function toCefLine(envelope: string): string {
  const event = readFacts(envelope);
  const audit = readAudit(event);
  const extension: Record<string, Value> = {
    externalId: event.id,
    rt: Date.parse(event.timestamp),
    act: audit?.action,
    outcome: audit && (isFailure(audit) ? "failure" : "success"),
    suid: audit?.actor.id,
    suser: audit?.actor.label,
    src: audit && clientAddressOf(audit),
    deviceExternalId: event.device_external_id,
    ...labelled("cs1", "workspaceId", event.workspace_id),
    ...labelled("cs2", "deviceId", event.device_id),
    ...labelled("cs3", "deviceName", event.device_name),
    ...labelled("cs4", "correlationId", event.correlation_id),
    ...labelled("cs5", "resourceType", event.resource?.type ?? audit?.target.type),
    ...labelled("cs6", "resourceId", event.resource?.id ?? audit?.target.id),
    ...labelled("cn1", "resourceVersion", event.resource?.version),
    ...labelled("cn2", "eventVersion", event.version),
    ...labelled("cn3", "late", event.late && 1),
    ...labelled("deviceCustomDate1", "receivedAt", event.received_at && Date.parse(event.received_at)),
    ...labelled("flexString1", "timeSource", event.time_source),
    msg: escapeUnprintable(event.payload),
  };
  const pairs = Object.entries(extension)
    .filter(([, value]) => value != null && value !== "")
    .map(([key, value]) => `${key}=${escapeValue(String(value))}`);
  return `CEF:0|Waybill|Waybill|1|${event.type}|${event.type}|${severityOf(event)}|${pairs.join(" ")}`;
}
