import type { App } from "../app.ts";
import type { StoredEvent } from "./log.ts";

// An erased event keeps its row, with no bytes and with the MAC of this word in place of its envelope's. So an erasure
// can't be forged to hide a loss, and no digest is left against which the values could be guessed.

/** Stands in for erased content, and for texts that can't be null. No envelope can equal it, since those are JSON objects. */
export const ERASED_TEXT = "erased";

type Signed = Pick<StoredEvent, "id" | "position" | "lanes">;

export function erasureMac({ keyring }: App, workspaceId: string, event: Signed): string {
  return keyring.eventMac(workspaceId, event, ERASED_TEXT);
}

export function isErased(app: App, workspaceId: string, event: StoredEvent): boolean {
  return event.envelope_bytes === 0 && event.mac === erasureMac(app, workspaceId, event);
}

/** What an erased event's idempotency key becomes, so that a publisher's repeat does not bring the values back. */
export function erasedKey({ keyring }: App, workspaceId: string, key: string): string {
  return `${ERASED_TEXT} ${keyring.fingerprint(workspaceId, key)}`;
}
