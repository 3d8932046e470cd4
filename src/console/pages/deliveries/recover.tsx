/** @jsxImportSource hono/jsx */
import type { Child, FC } from "hono/jsx";
import { type Actor, operatorActor } from "../../../accounts/actor.ts";
import { timeOfId } from "../../../events/ids.ts";
import type { DeliveryFilter } from "../../../history/search/filter.ts";
import { Problem } from "../../../platform/errors.ts";
import { parseInput } from "../../../platform/input.ts";
import type { RecoveryAction } from "../../../queue/eligibility.ts";
import { PreviewInput, RecoveryInput } from "../../../recovery/input.ts";
import { type Preview, previewRecovery } from "../../../recovery/preview.ts";
import { type Recovery, recover } from "../../../recovery/recover.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import type { MemberVisit, Visit } from "../../http/visit.ts";
import { Callout } from "../../ui/blocks.tsx";
import { useVisit } from "../../ui/context.ts";
import { CloseButton, Dialog, DialogForm, DialogLink, IN_DIALOG } from "../../ui/dialog.tsx";
import { Hidden } from "../../ui/form.tsx";
import { Time } from "../../ui/time.tsx";
import { count, deliveries, sentence, shortId } from "../../ui/words.ts";
import {
  backOf,
  filterOf,
  LastCycleWarning,
  NothingEligible,
  RequestFields,
  requestOf,
  showsRetriable,
  totalOf,
} from "./request.tsx";

const LISTED_IDS = 5;

const EFFECTS: Record<RecoveryAction, string> = {
  retry: "Each is queued for a new cycle of attempts, with its destination's present settings.",
  replay: "Each was accepted before, and is queued to be sent once more.",
  cancel: "They leave the queue unsent. You can retry them while their payloads last.",
};

const Obstacles: FC<{ of: Preview["obstacles"] }> = ({ of }) => (
  <>
    {[...Map.groupBy(of, (obstacle) => obstacle.message)].map(([message, group]) => (
      <Callout tone="warn">
        <strong class="lead">{count(group.length)} not eligible</strong>
        {message}
        <p class="row">
          {group.slice(0, LISTED_IDS).map(({ delivery_id }) => (
            <a href={`/deliveries/${delivery_id}`}>
              <code>{shortId(delivery_id)}</code>
            </a>
          ))}
          {group.length > LISTED_IDS && <small>and {group.length - LISTED_IDS} more</small>}
        </p>
      </Callout>
    ))}
  </>
);

const OVERRIDE = "override_cycle_limit";

function fieldsOf({ url, form, refusal }: Visit): FormData | URLSearchParams {
  return refusal ? form : url.searchParams;
}

/** An override is made as the operator, and not as the member that they also are. */
function actorFor({ actor, session }: MemberVisit, overrides: boolean): Actor {
  return overrides && session?.operator ? operatorActor(session.operator, actor.workspace_id) : actor;
}

const OverrideOffer: FC<{ obstacles: Preview["obstacles"] }> = ({ obstacles }) => {
  const { session, url } = useVisit();
  const isOffered = session?.operator && url.searchParams.has("delivery_ids");
  return isOffered && obstacles.some(({ code }) => code === "cycle_limit") ? (
    <p>
      <DialogLink to={`${url.pathname}${url.search}&${OVERRIDE}=on`}>Override the limit as the operator</DialogLink>
    </p>
  ) : null;
};

const RecoveryDialog: FC<{ action: RecoveryAction; preview: Preview; lead?: Child }> = ({ action, preview, lead }) => {
  const back = backOf(useVisit());
  const ids = preview.delivery_ids;
  const times = ids.map(timeOfId);
  if (ids.length === 0) {
    return (
      <Dialog title={`Nothing to ${action}`} back={back}>
        <Obstacles of={preview.obstacles} />
        <OverrideOffer obstacles={preview.obstacles} />
        <div class="row">
          <CloseButton back={back} />
        </div>
      </Dialog>
    );
  }
  const sent = ids.length - preview.excluded_ids.length;
  const deed = sent > 0 ? `${sentence(action)} ${deliveries(sent)}` : `Apply the rule to ${deliveries(ids.length)}`;
  return (
    <DialogForm title={`${deed}?`} back={back} submit={deed} dismiss="Close">
      {lead}
      <p>
        <strong>{count(ids.length)} eligible</strong>, accepted{" "}
        {ids.length > 1 && (
          <>
            from <Time at={Math.min(...times)} /> to{" "}
          </>
        )}
        <Time at={Math.max(...times)} />. {EFFECTS[action]}
      </p>
      {preview.excluded_ids.length > 0 && (
        <Callout tone="info">
          The destination's rule excludes {count(preview.excluded_ids.length)} of them, and those will not be sent.
        </Callout>
      )}
      <LastCycleWarning count={preview.last_cycle_ids.length} />
      <Obstacles of={preview.obstacles} />
      <OverrideOffer obstacles={preview.obstacles} />
      <Hidden name="action" value={action} />
      {ids.map((id) => (
        <Hidden name="delivery_ids" value={id} />
      ))}
      <RequestFields confirm={action !== "cancel"} />
    </DialogForm>
  );
};

async function selectedView(visit: MemberVisit): Promise<Answer> {
  const fields = fieldsOf(visit);
  const overrides = fields.has(OVERRIDE);
  if (!fields.has("delivery_ids")) throw new Problem(400, "invalid", "Select at least one delivery first.");
  const input = parseInput(PreviewInput, {
    action: fields.get("action"),
    delivery_ids: fields.getAll("delivery_ids"),
    [OVERRIDE]: overrides,
  });
  const preview = await previewRecovery(visit.app, actorFor(visit, overrides), input);
  const lead = overrides && (
    <Callout tone="warn">
      This overrides the limit on manual cycles, and the audit log will say so.
      <Hidden name={OVERRIDE} value="on" />
    </Callout>
  );
  return <RecoveryDialog action={input.action ?? "retry"} preview={preview} lead={lead} />;
}

function whatItTakes({ status }: DeliveryFilter, { delivery_ids, total, total_skipped }: Preview): string {
  if (status) return `${status} deliveries that match the filters, and no others`;
  const failed = Math.min(total - total_skipped, delivery_ids.length);
  return `${count(failed)} failed and ${count(delivery_ids.length - failed)} skipped. To retry cancelled ones, filter by that status`;
}

async function matchesView(visit: MemberVisit): Promise<Answer> {
  // Shown again, it keeps to the deliveries that were confirmed.
  if (visit.refusal) return selectedView(visit);
  const filter = filterOf(visit);
  const preview = showsRetriable(filter) ? await previewRecovery(visit.app, visit.actor, { filter }) : null;
  if (!preview?.total) return <NothingEligible title="Nothing to retry" filter={filter} />;
  const sweep = `/deliveries/sweep${visit.url.search}`;
  const rest = preview.total > preview.delivery_ids.length && (
    <Callout
      tone="info"
      action={
        <a class="button" href={sweep} hx-get={sweep} {...IN_DIALOG}>
          Sweep them all
        </a>
      }
    >
      These are the oldest {preview.delivery_ids.length} of {totalOf(preview, count(preview.total))} eligible matches.
    </Callout>
  );
  const lead = (
    <>
      <p>It takes {whatItTakes(filter, preview)}.</p>
      {rest}
    </>
  );
  return <RecoveryDialog action="retry" preview={preview} lead={lead} />;
}

function resultOf({ status, delivery_ids, skipped_ids }: Recovery): string {
  if (status === "cancelled") return `${deliveries(delivery_ids.length)} cancelled.`;
  const skipped =
    skipped_ids.length > 0 ? ` The rule excludes ${count(skipped_ids.length)}, which will not be sent.` : "";
  return `${deliveries(delivery_ids.length)} queued.${skipped}`;
}

async function submit(visit: MemberVisit): Promise<Answer> {
  const { app, form } = visit;
  const input = parseInput(RecoveryInput, {
    ...requestOf(visit),
    action: form.get("action"),
    delivery_ids: form.getAll("delivery_ids"),
    [OVERRIDE]: form.has(OVERRIDE),
  });
  return redirect(visit, backOf(visit), resultOf(await recover(app, actorFor(visit, form.has(OVERRIDE)), input)));
}

export const recoverRoutes: Route[] = [
  ...form("/deliveries/recover", "admin", selectedView, submit),
  ...form("/deliveries/retry-matches", "admin", matchesView, submit),
];
