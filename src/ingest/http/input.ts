import { hash } from "node:crypto";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import * as v from "valibot";
import type { Misfit } from "../../catalogue/schema-worker.ts";
import { type EventContent, OUTCOMES } from "../../events/event.ts";
import { EventType } from "../../events/event-type.ts";
import { invalid, Problem } from "../../platform/errors.ts";
import { integer, omissible, parseInput, text, time } from "../../platform/input.ts";
import { parseJson } from "../../platform/json.ts";
import { compact, memberOf, partsOf } from "../../platform/json-source.ts";

export const MAX_EVENTS = 1000;
const MAX_PAYLOAD_BYTES = 256 * 1024;
const MAX_PAYLOAD_DEPTH = 64;

const WideVersion = v.pipe(
  v.strictObject({ $integer: v.string() }),
  v.check(({ $integer }) => /^[1-9]\d{0,19}$/.test($integer), "must be a whole number from 0, of at most 20 digits"),
);
const ResourceVersion = v.pipe(
  v.unknown(),
  v.metadata({ type: "integer", minimum: 0 }),
  v.union([integer(0, Number.MAX_SAFE_INTEGER), WideVersion], "must be a whole number from 0, of at most 20 digits"),
  v.transform((version) => (typeof version === "number" ? version : JSON.rawJSON(version.$integer))),
);

const OccurredAt = v.pipe(
  time,
  v.check((date) => date.getTime() >= 0, "must not be before 1970"),
  v.description("Becomes the envelope's `timestamp`. Retention and order still go by acceptance."),
);
const EventActor = v.pipe(
  v.strictObject({ id: omissible(text(255)), name: omissible(text(255)) }),
  v.check(({ id, name }) => Boolean(id ?? name), "must have an id or a name"),
);
/** In its shortest form, and as IPv4 where a dual-stack server has reported that as `::ffff:a.b.c.d`. */
const SourceIp = v.pipe(
  v.string(),
  v.check((ip) => isIP(ip) > 0 && !ip.includes("%") && ipaddr.isValid(ip), "must be an IPv4 or IPv6 address"),
  v.transform((ip) => ipaddr.process(ip).toString()),
);

export const OneEvent = v.strictObject({
  type: EventType,
  payload: v.pipe(v.unknown(), v.description("Any JSON, up to 256 KiB and 64 levels. Digits and key order are kept.")),
  idempotency_key: omissible(
    v.pipe(text(255), v.description("Repeating it gives the first event's ID, or a 409 if the content differs.")),
  ),
  resource: omissible(v.strictObject({ type: text(200), id: text(200), version: omissible(ResourceVersion) })),
  correlation_id: omissible(text(255)),
  version: v.nullish(integer(1, 2 ** 31 - 1), 1),
  severity: omissible(integer(0, 10)),
  occurred_at: omissible(OccurredAt),
  actor: omissible(EventActor),
  source_ip: omissible(SourceIp),
  outcome: omissible(v.picklist(OUTCOMES)),
});

const ManyEvents = v.strictObject({ events: v.pipe(v.array(OneEvent), v.minLength(1), v.maxLength(MAX_EVENTS)) });

export const PublishBody = v.union([OneEvent, ManyEvents]);

export type Published = {
  content: Omit<EventContent, "id" | "workspace_id" | "protocol">;
  /** `digest` is the content's, in hex. */
  idempotency: { key: string; digest: string } | null;
  /** The enforced schema that the payload was last checked against, and the verdict. */
  checked?: { schema: string; misfit: Misfit | null };
};

/** One request's events, which are taken all together or not at all. */
export type Publication = {
  events: Published[];
  isList: boolean;
  length: number;
  /** Where the events were in their request, if they are only part of it. */
  indexes?: number[];
};

export function toPublished(event: v.InferOutput<typeof OneEvent>, source: string, field: string): Published {
  const { idempotency_key: key, payload, ...head } = event;
  const { text: payloadJson, depth } = compact(memberOf(source, "payload"));
  if (depth > MAX_PAYLOAD_DEPTH) throw invalid(field, `may be at most ${MAX_PAYLOAD_DEPTH} levels deep`);
  if (Buffer.byteLength(payloadJson) > MAX_PAYLOAD_BYTES) {
    const message = `${field}: may be at most ${MAX_PAYLOAD_BYTES / 1024} KiB`;
    throw new Problem(413, "payload_too_large", message, { max_bytes: MAX_PAYLOAD_BYTES });
  }
  return {
    content: { ...head, payload, payloadJson },
    idempotency: key ? { key, digest: hash("sha256", JSON.stringify(head) + payloadJson) } : null,
  };
}

export function parsePublication(json: string): Publication {
  const body = parseJson(json, { wideIntegers: true });
  if (Array.isArray(body)) throw invalid("body", 'must be a JSON object: send several events as {"events": [...]}');
  if (typeof body !== "object" || body === null || !("events" in body)) {
    return { events: [toPublished(parseInput(OneEvent, body), json, "payload")], isList: false, length: json.length };
  }
  // Ahead of the schema, which would first check every one of them.
  if (Array.isArray(body.events) && body.events.length > MAX_EVENTS) {
    throw invalid("events", `must have at most ${MAX_EVENTS} items`);
  }
  const { events } = parseInput(ManyEvents, body);
  const sources = partsOf(memberOf(json, "events"));
  return {
    events: events.map((event, index) => toPublished(event, sources[index] as string, `events.${index}.payload`)),
    isList: true,
    length: json.length,
  };
}
