/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import * as v from "valibot";
import { getWorkspace, updateWorkspace, WorkspaceChanges } from "../../../accounts/workspaces.ts";
import { updateDestination } from "../../../destinations/destinations.ts";
import { DestinationChanges, LIMIT_FIELDS } from "../../../destinations/input.ts";
import { getDestination } from "../../../destinations/view.ts";
import { destinationHealth } from "../../../diagnostics/health.ts";
import { parseInput } from "../../../platform/input.ts";
import { HIGHEST_LIMITS } from "../../../queue/forecast.ts";
import { changesOf } from "../../http/edits.ts";
import { numbersOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit, queryOf } from "../../http/visit.ts";
import { Callout } from "../../ui/blocks.tsx";
import { DialogForm } from "../../ui/dialog.tsx";
import { NumberInput } from "../../ui/fields.tsx";
import { count } from "../../ui/words.ts";

const NAMES = ["rate_per_second", "concurrency"] as const;
type Limits = Record<(typeof NAMES)[number], number>;

const LABELS = { rate_per_second: "requests a second", concurrency: "requests at once" };

const Fields: FC<{ group: string; owner: string; present: Limits; raised: Limits }> = (props) => (
  <div class="halves">
    {NAMES.map((name) => (
      <NumberInput
        name={`${props.group}.${name}`}
        label={`${props.owner} ${LABELS[name]}`}
        value={props.present[name]}
        proposal={props.raised[name]}
        hint={`Now ${count(props.present[name])}.`}
        required
      />
    ))}
  </div>
);

/** An import's warning names the limits in the address, since its devices don't send yet. */
async function suggestion(visit: MemberVisit): Promise<Limits | null | undefined> {
  const query = queryOf(visit);
  const named = v.safeParse(
    v.object(LIMIT_FIELDS),
    Object.fromEntries(NAMES.map((name) => [name, Number(query[name])])),
  );
  if (named.success) return named.output;
  return (await destinationHealth(visit.app, visit.actor, idOf(visit))).falling_behind?.suggested_limits;
}

async function view(visit: MemberVisit): Promise<Answer> {
  const { app, actor, session } = visit;
  const [{ id, name, limits }, { limits: shared }, suggested] = await Promise.all([
    getDestination(app, actor, idOf(visit)),
    getWorkspace(app, actor),
    suggestion(visit),
  ]);
  // A link may be older than the last change to the limits, and must not lower them.
  const raised = { ...limits };
  for (const limit of NAMES) raised[limit] = Math.max(limits[limit], suggested?.[limit] ?? 0);
  const tooLow = NAMES.filter((limit) => raised[limit] >= shared[limit]);
  // The other destinations keep what they had.
  const sharedRaised = { ...shared };
  for (const limit of tooLow) sharedRaised[limit] = Math.min(HIGHEST_LIMITS[limit], shared[limit] + raised[limit]);
  return (
    <DialogForm title={`Raise the limits of ${name}`} back={`/destinations/${id}`} submit="Raise limits" edits>
      <p>Check that the receiver can take this many requests. If it can't, have it take batches instead.</p>
      <Fields group="limits" owner="Its" present={limits} raised={raised} />
      {session?.operator ? (
        <Fields group="shared" owner="The workspace's" present={shared} raised={sharedRaised} />
      ) : (
        tooLow.length > 0 && (
          <Callout tone="warn">
            All destinations together may make{" "}
            {tooLow.map((limit) => `${count(shared[limit])} ${LABELS[limit]}`).join(" and ")}. Ask the operator to raise
            that too.
          </Callout>
        )
      )}
    </DialogForm>
  );
}

async function raise(visit: MemberVisit): Promise<Answer> {
  const { app, actor, session } = visit;
  const changed = (group: string): unknown =>
    changesOf(visit, (form) => ({ [group]: numbersOf(form, group, [...NAMES]) }), [group])[group];
  const changes = parseInput(DestinationChanges, { limits: changed("limits") });
  const { shared } = parseInput(v.object({ shared: WorkspaceChanges.entries.limits }), {
    shared: changed("shared"),
  });
  const { id } = await updateDestination(app, actor, idOf(visit), changes);
  if (session?.operator && shared) await updateWorkspace(app, session.operator, actor.workspace_id, { limits: shared });
  return redirect(visit, `/destinations/${id}`, "Limits saved.");
}

export const raiseLimitsRoutes: Route[] = form("/destinations/:id/raise-limits", "admin", view, raise);
