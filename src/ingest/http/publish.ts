import { sql } from "drizzle-orm";
import { overRows, prepared } from "../../db/statement.ts";
import { makeEvent, type NewEvent } from "../../events/event.ts";
import { erasedKey } from "../../history/erased.ts";
import { Problem } from "../../platform/errors.ts";
import { nextEventId } from "../../queue/append.ts";
import { currentRules, type Rules } from "../../queue/catalogue.ts";
import { ceilingProblem } from "../../queue/ceiling.ts";
import { acceptEvents, lanesWanting } from "../../queue/enqueue.ts";
import type { Ledger, Workspace } from "../../queue/ledger.ts";
import { schemaRefusal } from "./enforcement.ts";
import type { Publication } from "./input.ts";

type UsedKey = { key: string; event_id: string; digest: string };
type UsedKeys = Map<string, UsedKey>;

/** A request, with the API key that made it. */
type Request = Publication & { key_id: string | null };

const workspaceId = sql`${sql.placeholder("workspace_id")}::uuid`;
const selectKeys = prepared<{ workspace_id: string; keys: string[] }, UsedKey>(sql`
  select key, event_id, encode(digest, 'hex') as digest from idempotency_keys
  where workspace_id = ${workspaceId} and key = any(${sql.placeholder("keys")}::text[])`);
const insertKeys = overRows<UsedKey>(
  { key: "text", event_id: "uuid", digest: "hex" },
  (rows) => sql`insert into idempotency_keys (workspace_id, key, event_id, digest)
    select ${workspaceId}, key, event_id, decode(digest, 'hex') from ${rows}`,
);

function keyConflict(field: string): Problem {
  const message = "was already used for an event with other content";
  return new Problem(409, "idempotency_conflict", `${field}: ${message}`, { errors: [{ field, message }] });
}

/** A repeat makes no event, so it is answered even at the ceiling, or under a stricter schema. */
function publishOne(
  ledger: Ledger,
  workspace: Workspace,
  request: Request,
  used: UsedKeys,
  rules: Rules | null,
): string[] | Problem {
  const { workspace_id } = workspace;
  const newKeys: UsedKeys = new Map();
  const events: NewEvent[] = [];
  const ids: string[] = [];
  for (const [index, event] of request.events.entries()) {
    const { content, idempotency } = event;
    const first = idempotency && (used.get(idempotency.key) ?? newKeys.get(idempotency.key));
    // An erased event has no digest left to compare.
    if (first?.digest && first.digest !== idempotency?.digest) {
      return keyConflict(request.isList ? `events.${index}.idempotency_key` : "idempotency_key");
    }
    const rule = first ? undefined : rules?.(content.type);
    if (rule?.enforced) {
      const refusal = schemaRefusal(event, rule.enforced, request.isList ? `events.${index}.payload` : "payload");
      if (refusal) return refusal;
    }
    const id = first?.event_id ?? nextEventId(ledger, workspace);
    ids.push(id);
    if (first) continue;
    events.push(
      makeEvent({
        ...content,
        id,
        workspace_id,
        protocol: "http",
        key_id: request.key_id,
        ocsf: rule?.ocsf ?? undefined,
      }),
    );
    if (idempotency) newKeys.set(idempotency.key, { ...idempotency, event_id: id });
  }
  if (!acceptEvents(ledger, workspace, events)) {
    return ceilingProblem(workspace, lanesWanting(workspace, events), ledger.nowMs, "Nothing was stored.");
  }
  for (const [key, use] of newKeys) used.set(key, use);
  return ids;
}

/** An erased event's key is stored as its fingerprint. */
async function readUsedKeys({ app, tx }: Ledger, workspace: Workspace, keys: string[]): Promise<UsedKey[]> {
  const { workspace_id, has_erased_keys } = workspace;
  const byErased = new Map(has_erased_keys ? keys.map((key) => [erasedKey(app, workspace_id, key), key]) : []);
  const [rows] = await tx.send(selectKeys({ workspace_id, keys: [...keys, ...byErased.keys()] }));
  return has_erased_keys ? rows.map((row) => ({ ...row, key: byErased.get(row.key) ?? row.key })) : rows;
}

/** Decides each request on its own, in order: its events' IDs, or its refusal. */
export async function publishAll(
  ledger: Ledger,
  workspace: Workspace,
  requests: Request[],
): Promise<(string[] | Problem)[]> {
  const { workspace_id } = workspace;
  const keys = requests.flatMap(({ events }) => events.flatMap(({ idempotency }) => idempotency?.key ?? []));
  const stored = keys.length > 0 ? await readUsedKeys(ledger, workspace, keys) : [];
  const used: UsedKeys = new Map(stored.map((row) => [row.key, row]));
  const rules = await currentRules(ledger, workspace);
  const answers = requests.map((request) => publishOne(ledger, workspace, request, used, rules));
  const added = [...used.values()].slice(stored.length);
  if (added.length > 0) ledger.tx.defer(insertKeys(added, { workspace_id }));
  return answers;
}
