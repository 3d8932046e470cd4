import { hash } from "node:crypto";
import { type Auth, authHeader } from "../../destinations/auth.ts";
import { renderBody } from "../../destinations/formats/render.ts";
import { standardSignature, structSignature } from "../../protocol/signature.ts";

export interface Member {
  delivery_id: string;
  event_id: string;
  attempt: number;
  envelope: string;
}

export interface RequestParts {
  members: Member[];
  rendering: string;
  listForm: boolean;
  /** `previous` is given only while a rotation's overlap lasts. */
  secrets: { current: string; previous: string | null };
  auth: Auth | null;
  nowMs: number;
}

const TYPE_STARTS_AT = '{"id":"00000000-0000-0000-0000-000000000000","type":"'.length;

/** A version 8 UUID that is the same for the same events, in any order. */
export function batchId(eventIds: string[]): string {
  const hex = hash("sha256", eventIds.toSorted().join());
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** The signed body and headers of one attempt. */
export function buildRequest({ members, rendering, listForm, secrets, auth, nowMs }: RequestParts): {
  body: string;
  headers: Record<string, string>;
} {
  const envelopes = members.map((member) => member.envelope);
  const { body, contentType } = renderBody(rendering, envelopes, listForm);
  const single = listForm ? undefined : members[0];
  const id = single?.event_id ?? batchId(members.map((member) => member.event_id));
  const timestamp = Math.floor(nowMs / 1000);
  const signature = standardSignature(secrets.current, id, timestamp, body);

  const headers: Record<string, string> = {
    "content-type": contentType,
    "user-agent": "Waybill",
    // This header has room for one signature, so it stays with the secret that receivers already have.
    "x-struct-signature": structSignature(secrets.previous ?? secrets.current, body),
    "webhook-id": id,
    "webhook-timestamp": String(timestamp),
    "webhook-signature": secrets.previous
      ? `${signature} ${standardSignature(secrets.previous, id, timestamp, body)}`
      : signature,
  };
  if (single) {
    headers["x-struct-event"] = single.envelope.slice(TYPE_STARTS_AT, single.envelope.indexOf('"', TYPE_STARTS_AT));
    headers["x-struct-event-id"] = single.event_id;
    headers["x-struct-delivery-id"] = single.delivery_id;
    headers["x-struct-attempt"] = String(single.attempt);
  }
  if (auth) {
    const [name, value] = authHeader(auth);
    headers[name] = value;
  }
  return { body, headers };
}
