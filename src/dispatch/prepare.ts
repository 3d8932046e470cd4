import { sql } from "drizzle-orm";
import type { App } from "../db/app.ts";
import { overRows } from "../db/statement.ts";
import type { Destination } from "../db/tables/destinations.ts";
import { readByIndex } from "../db/transaction.ts";
import type { Member } from "../deliveries/leases.ts";
import { createAddressGuard } from "../destinations/address-guard.ts";
import { eventIdOf } from "../platform/ids.ts";
import { buildRequest } from "../transports/http/request.ts";
import { createSender, type Resolve } from "../transports/http/send.ts";
import type { Claim } from "./claim.ts";
import type { Part, Result } from "./settle.ts";

/** Envelopes by event ID. */
export type Envelopes = Map<string, string>;

type Secrets = { current: string; previous: string | null; auth: Parameters<typeof buildRequest>[0]["auth"] };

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

function withheld(members: Member[], error_category: Result["error_category"]): Part {
  return {
    members,
    sent: false,
    result: { outcome: "failed", error_category, http_status: null, elapsed_ms: 0, retry_after: null },
  };
}

/** Checks, signs and sends one claim. */
export function createCourier(app: App, resolve?: Resolve): (claim: Claim, envelopes: Envelopes) => Promise<Part[]> {
  const send = createSender({ guard: createAddressGuard(app.settings.allowNetworks), resolve });
  const opened = new WeakMap<Destination, Secrets>();

  function secretsOf(destination: Destination): Secrets {
    const known = opened.get(destination);
    if (known) return known;
    const { workspace_id, id, sealed_secret, sealed_previous_secret: sealedPrevious, sealed_auth } = destination;
    const open = (sealed: Buffer): string => app.keyring.unseal("signing_secret", workspace_id, id, sealed).toString();
    const auth = sealed_auth && JSON.parse(app.keyring.unseal("auth", workspace_id, id, sealed_auth).toString());
    const secrets = { current: open(sealed_secret), previous: sealedPrevious && open(sealedPrevious), auth };
    opened.set(destination, secrets);
    return secrets;
  }

  return async ({ destination, lease, members }, envelopes) => {
    const parts: Part[] = [];
    const intact: Member[] = [];
    const contents = [];
    for (const member of members) {
      const { delivery_id } = member;
      const event_id = eventIdOf(delivery_id);
      const envelope = envelopes.get(event_id);
      if (envelope === undefined) parts.push(withheld([member], null));
      else if (
        app.keyring.deliveryMac(destination.workspace_id, destination.id, delivery_id, envelope) !== member.mac
      ) {
        parts.push(withheld([member], "integrity"));
      } else {
        intact.push(member);
        contents.push({ delivery_id, event_id, attempt: member.attempts + 1, envelope });
      }
    }
    if (!intact[0]) return parts;

    let request: ReturnType<typeof buildRequest>;
    try {
      const { current, previous, auth } = secretsOf(destination);
      request = buildRequest({
        members: contents,
        rendering: intact[0].rendering,
        listForm: lease.list_form,
        secrets: { current, previous: (destination.overlap_until_ms ?? 0) > lease.started_ms ? previous : null },
        auth,
        nowMs: Date.now(),
      });
    } catch (err) {
      app.log.error({ err, destination_id: destination.id }, "a request could not be built");
      return [...parts, withheld(intact, "configuration")];
    }
    const { url, tls, retry } = destination;
    const result = await send({ url, tls, timeoutMs: retry.timeout_seconds * 1000, ...request });
    return [...parts, { members: intact, result, sent: true }];
  };
}
