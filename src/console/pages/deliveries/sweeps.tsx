/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { DeliveryFilter } from "../../../history/search/filter.ts";
import { parseInput } from "../../../platform/input.ts";
import { SweepInput } from "../../../recovery/input.ts";
import { previewRecovery } from "../../../recovery/preview.ts";
import { listSweeps, type Sweep, startSweep, stopSweep } from "../../../recovery/sweeps.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, action, form, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit, previousPage, queryOf, withQuery } from "../../http/visit.ts";
import { Card } from "../../ui/blocks.tsx";
import { useRole } from "../../ui/context.ts";
import { CloseButton, Dialog, DialogForm } from "../../ui/dialog.tsx";
import { Checkbox } from "../../ui/fields.tsx";
import { PostButton } from "../../ui/form.tsx";
import { Ago } from "../../ui/time.tsx";
import { count, deliveries, plural } from "../../ui/words.ts";
import { withOffsets } from "../../ui/zones.ts";
import { backOf, filterOf, RequestFields, requestOf, totalOf } from "./request.tsx";

const SHOWN_AFTER_END_MS = 5 * 60_000;
const TITLES = { running: "Sweep running", completed: "Sweep complete", stopped: "Sweep stopped" };

/** Those that run, and the latest if it has just ended. */
export async function readRecentSweeps({ app, actor, nowMs }: MemberVisit): Promise<Sweep[]> {
  const { data } = await listSweeps(app, actor, { limit: 50 });
  return data.filter(
    ({ finished_at }, index) => !finished_at || (index === 0 && nowMs - Date.parse(finished_at) < SHOWN_AFTER_END_MS),
  );
}

export const SweepProgress: FC<{ sweep: Sweep }> = ({ sweep }) => {
  const { id, status, total, queued, skipped } = sweep;
  const isComplete = status === "completed";
  return (
    <Card id={`sweep-${id}`}>
      <div class="row spread">
        <p>
          <strong>{TITLES[status]}:</strong> {count(queued)} of {count(total)} queued
          {skipped > 0 && `, ${count(skipped)} excluded by a rule`}
          {sweep.waiting_for_room && ". It is waiting for room under the ceiling"}.{" "}
          <span class="muted">
            Started <Ago at={sweep.created_at} /> by {sweep.actor}.
          </span>
        </p>
        {status === "running" && useRole("admin") && (
          <PostButton to={`/deliveries/sweeps/${id}/stop`} look="small">
            Stop
          </PostButton>
        )}
      </div>
      <progress
        class={isComplete ? "good" : "info"}
        value={isComplete ? 1 : queued + skipped}
        max={isComplete ? 1 : Math.max(total, 1)}
        aria-label="Sweep progress"
      />
    </Card>
  );
};

function scopeOf({ destination_id, ...others }: DeliveryFilter): string {
  if (Object.keys(others).length > 0) return "that matches the filters";
  return destination_id ? "of this destination" : "in the workspace";
}

async function view(visit: MemberVisit): Promise<Answer> {
  const { status: _, ...filter } = filterOf(visit);
  const preview = await previewRecovery(visit.app, visit.actor, { filter });
  const back = backOf(visit);
  if (preview.total === 0) {
    return (
      <Dialog title="Nothing to sweep" back={back}>
        <p>No failed delivery under these filters can be retried.</p>
        <div class="row">
          <CloseButton back={back} />
        </div>
      </Dialog>
    );
  }
  const failures = preview.total - preview.total_skipped;
  const amount = plural(failures, "failure");
  return (
    <DialogForm
      title={`Sweep ${preview.total_skipped > 0 ? amount : totalOf(preview, amount)}?`}
      back={back}
      submit="Start the sweep"
    >
      <p>
        Every eligible failure {scopeOf(filter)} is queued once, with its destination's present settings. The sweep runs
        in the background, leaves room for new events, and can be stopped.
      </p>
      {preview.total_skipped > 0 && (
        <Checkbox
          name="include_skipped"
          label={`Also take ${totalOf(preview, deliveries(preview.total_skipped))} that an earlier rule skipped`}
          hint="The present rule decides on each again."
        />
      )}
      <RequestFields confirm />
    </DialogForm>
  );
}

async function start(visit: MemberVisit): Promise<Answer> {
  const { status: _, ...filter } = withOffsets(queryOf(visit), visit.zone);
  const input = parseInput(SweepInput, {
    ...requestOf(visit),
    filter,
    include_skipped: visit.form.has("include_skipped"),
  });
  const { total } = await startSweep(visit.app, visit.actor, input);
  return redirect(visit, withQuery("/deliveries", filter), `Sweep started: ${deliveries(total)} will be queued.`);
}

export const sweepRoutes: Route[] = [
  ...form("/deliveries/sweep", "admin", view, start),
  action("/deliveries/sweeps/:id/stop", "admin", async (visit) => {
    await stopSweep(visit.app, visit.actor, idOf(visit));
    return redirect(visit, previousPage(visit, "/deliveries"), "The sweep has ended. What it queued stays queued.");
  }),
];
