import type { App } from "../../app.ts";
import { checkPayloads, misfitError } from "../../catalogue/schema-check.ts";
import { Problem } from "../../platform/errors.ts";
import { lastKnownRules, type Rules } from "../../queue/catalogue.ts";
import type { Publication, Published } from "./input.ts";

// Payloads are checked before the lock, against the schemas that this process last saw. Under the lock each verdict
// counts only if its schema is still the enforced one, and a request that has none is checked and tried again.

const MAX_TRIES = 3;

const UNCHECKED = new Problem(503, "catalogue_changed", "An event type kept changing, and nothing was stored.", {
  retry_after_seconds: 1,
});

async function checkAgainst(rules: Rules, workspaceId: string, { events }: Publication): Promise<void> {
  const due = events.flatMap((event) => {
    const schema = rules(event.content.type)?.enforced;
    return schema && schema !== event.checked?.schema ? { event, schema, payload: event.content.payloadJson } : [];
  });
  if (due.length === 0) return;
  const misfits = await checkPayloads(workspaceId, due);
  for (const [index, { event, schema }] of due.entries()) event.checked = { schema, misfit: misfits[index] ?? null };
}

/** Runs `commit`, which must ask `schemaRefusal` about each new event, with the publication's payloads checked. */
export async function withCheckedPayloads<Answer>(
  app: App,
  workspaceId: string,
  publication: Publication,
  commit: () => Promise<Answer | Problem>,
): Promise<Answer | Problem> {
  for (let tries = 1; ; tries++) {
    const rules = lastKnownRules(app, workspaceId);
    if (rules) await checkAgainst(rules, workspaceId, publication);
    const answer = await commit();
    if (answer !== UNCHECKED || tries === MAX_TRIES) return answer;
  }
}

/** Why the event may not be published, given the schema that is enforced for its type. Null if it may. */
export function schemaRefusal({ checked }: Published, enforced: string, field: string): Problem | null {
  if (checked?.schema !== enforced) return UNCHECKED;
  if (!checked.misfit) return null;
  const error = misfitError(field, checked.misfit);
  return new Problem(400, "schema_mismatch", `${error.field}: ${error.message}`, { errors: [error] });
}
