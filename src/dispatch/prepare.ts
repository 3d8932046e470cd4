import { sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { overRows } from "../db/statement.ts";
import { readByIndex } from "../db/transaction.ts";
import { eventIdOf } from "../events/ids.ts";
import type { Claim } from "../queue/claim.ts";
import type { Member } from "../queue/leases.ts";
import type { Part, Result } from "../queue/verdict.ts";
import type { OutboundEvent } from "../transports/transport.ts";

/** Envelopes by event ID. */
export type Envelopes = Map<string, string>;

const readEnvelopes = overRows<
  { workspace_id: string; event_id: string },
  { event_id: string; envelope: string | null }
>(
  { workspace_id: "uuid", event_id: "uuid" },
  (rows) => sql`
    select r.event_id, (select envelope from payloads p where p.workspace_id = r.workspace_id and p.event_id = r.event_id)
    from ${rows}`,
);

/**
 * Adds to those at hand what the claims still need, or gives null if the read fails. It takes no lock, so it runs
 * beside their commit.
 */
export async function loadEnvelopes(app: App, claims: Claim[], envelopes: Envelopes): Promise<Envelopes | null> {
  const wanted = claims
    .flatMap(({ destination: { workspace_id }, members }) =>
      members.map((member) => ({ workspace_id, event_id: eventIdOf(member.delivery_id) })),
    )
    .filter(({ event_id }) => !envelopes.has(event_id));
  if (wanted.length === 0) return envelopes;
  try {
    for (const { event_id, envelope } of await readByIndex(app.hotDb, readEnvelopes(wanted))) {
      if (envelope !== null) envelopes.set(event_id, envelope);
    }
    return envelopes;
  } catch (err) {
    app.log.warn({ err }, "envelopes could not be read");
    return null;
  }
}

/** Members that fail without being sent. */
export function withheld(members: Member[], error_category: Result["error_category"]): Part {
  return {
    members,
    sent: false,
    result: { outcome: "failed", error_category, http_status: null, elapsed_ms: 0, retry_after: null },
  };
}

/** What may be sent: `events` are those of `intact`, in order. `parts` holds the members that may not. */
export type Prepared = { intact: Member[]; events: OutboundEvent[]; parts: Part[] };

/** Pairs a claim's members with their envelopes, and withholds those whose envelope is gone or was altered. */
export function prepare(app: App, { destination, members }: Claim, envelopes: Envelopes): Prepared {
  const prepared: Prepared = { intact: [], events: [], parts: [] };
  for (const member of members) {
    const { delivery_id } = member;
    const event_id = eventIdOf(delivery_id);
    const envelope = envelopes.get(event_id);
    if (envelope === undefined) prepared.parts.push(withheld([member], null));
    else if (app.keyring.deliveryMac(destination.workspace_id, destination.id, delivery_id, envelope) !== member.mac) {
      prepared.parts.push(withheld([member], "integrity"));
    } else {
      prepared.intact.push(member);
      prepared.events.push({ delivery_id, event_id, attempt: member.attempts + 1, envelope });
    }
  }
  return prepared;
}
