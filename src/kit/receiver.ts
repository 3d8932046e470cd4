import { timingSafeEqual } from "node:crypto";
import * as v from "valibot";
import type { Values } from "../protocol/codec.ts";
import type { Envelope } from "../protocol/envelope.ts";
import type { TimeSource } from "../protocol/reading-time.ts";
import { standardSignatures, structSignature } from "../protocol/signature.ts";

export type { Envelope, TimeSource, Values };

export type WebhookRequest = {
  /** The body exactly as it arrived. Parsed and serialised again, it no longer matches its signature. */
  body: string | Uint8Array | ArrayBuffer;
  /** A Fetch `Headers`, or an object such as Node's `request.headers`. */
  headers: Headers | Readonly<Record<string, string | string[] | undefined>>;
};

export type VerifyOptions = {
  /** The destination's secret. Give the old and the new one during a rotation. */
  secrets: string | readonly string[];
  /** How far `webhook-timestamp` may be from this machine's clock. Default 300. */
  toleranceSeconds?: number;
  /** Accepts a request that has only `x-struct-signature`. That has no timestamp, so a copy stays valid for ever. */
  allowStructSignature?: boolean;
};

/** A request that must not be trusted. Mistakes in the receiver's own code are a `TypeError` instead. */
export class WebhookError extends Error {
  override readonly name = "WebhookError";
  readonly reason: "missing_signature" | "bad_signature" | "stale_timestamp" | "not_an_envelope";
  /** What to answer. A stale request is rightly signed, so a clock is wrong: 503 has it sent again, and 401 would not. */
  readonly status: 401 | 503;

  constructor(reason: WebhookError["reason"], message: string) {
    super(message);
    this.reason = reason;
    this.status = reason === "stale_timestamp" ? 503 : 401;
  }
}

export type TelemetryEnvelope<Payload = Values> = Envelope<Payload> & {
  type: "telemetry.received";
  device_id: string;
  device_name: string;
  resource: { type: "device"; id: string; version: number };
};

export function isTelemetry<Payload = Values>(event: Envelope): event is TelemetryEnvelope<Payload> {
  return event.type === "telemetry.received";
}

const envelopes = v.array(v.looseObject({ id: v.string(), type: v.string(), timestamp: v.string() }));

/** Verifies a request of the `json` format and gives its events: one, or the members of a batch. */
export function verifyWebhook<Payload = unknown>(request: WebhookRequest, options: VerifyOptions): Envelope<Payload>[] {
  verifySignature(request, options);
  try {
    const events = [JSON.parse(new TextDecoder().decode(rawBody(request)))].flat();
    v.assert(envelopes, events);
    return events as Envelope<Payload>[];
  } catch {
    throw new WebhookError("not_an_envelope", "The signature is right, but the body is not in the json format.");
  }
}

/** Verifies a request of any format, without reading its body. */
export function verifySignature(request: WebhookRequest, options: VerifyOptions): void {
  const { toleranceSeconds = 300, allowStructSignature = false } = options;
  const secrets = [options.secrets].flat();
  // An unset variable must not become an empty key that anyone can sign with.
  if (secrets.length === 0 || !secrets.every((secret) => typeof secret === "string" && secret !== "")) {
    throw new TypeError("secrets must be one or more strings that are not empty.");
  }
  if (!(toleranceSeconds >= 0)) throw new TypeError("toleranceSeconds must be a number, 0 or more.");
  const body = rawBody(request);
  const [id, timestamp, signatures, struct] = [
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "x-struct-signature",
  ].map((name) => header(request, name));

  if (id && timestamp && signatures) {
    const seconds = Number(timestamp);
    const expected = secrets.flatMap((secret) => standardSignatures(secret, id, seconds, body));
    requireMatch(signatures.split(" "), expected);
    if (!(Math.abs(Date.now() / 1000 - seconds) <= toleranceSeconds)) {
      throw new WebhookError("stale_timestamp", `The request was not signed within ${toleranceSeconds} s of now.`);
    }
  } else if (struct && allowStructSignature) {
    const expected = secrets.map((secret) => structSignature(secret, body));
    requireMatch([struct], expected);
  } else {
    throw new WebhookError("missing_signature", "webhook-id, webhook-timestamp or webhook-signature is missing.");
  }
}

function requireMatch(given: readonly string[], expected: readonly string[]): void {
  const wanted = expected.map((signature) => Buffer.from(signature));
  const matches = given
    .map((signature) => Buffer.from(signature))
    .some((offered) => wanted.some((right) => right.length === offered.length && timingSafeEqual(right, offered)));
  if (!matches) throw new WebhookError("bad_signature", "No signature matches the body and a secret.");
}

function rawBody({ body }: WebhookRequest): Uint8Array {
  if (typeof body === "string") return Buffer.from(body);
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  if (body instanceof Uint8Array) return body;
  throw new TypeError("body must be the raw text or bytes of the request, not parsed JSON.");
}

function header({ headers }: WebhookRequest, name: string): string | undefined {
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const value = entries.find(([key]) => key.toLowerCase() === name)?.[1];
  return Array.isArray(value) ? value.join(" ") : value;
}
