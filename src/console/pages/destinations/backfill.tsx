/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { getDestination } from "../../../destinations/view.ts";
import { parseInput } from "../../../platform/input.ts";
import { DAY_MS, iso, MINUTE_MS } from "../../../platform/time.ts";
import {
  type Backfill,
  BackfillInput,
  type BackfillPreview,
  BackfillRange,
  listBackfills,
  previewBackfill,
  startBackfill,
  stopBackfill,
} from "../../../recovery/backfill/backfills.ts";
import { given, textOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, action, form, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit } from "../../http/visit.ts";
import { Card } from "../../ui/blocks.tsx";
import { useRole } from "../../ui/context.ts";
import { CloseButton, Dialog, DialogForm } from "../../ui/dialog.tsx";
import { Input } from "../../ui/fields.tsx";
import { Hidden, PostButton } from "../../ui/form.tsx";
import { Ago, Time } from "../../ui/time.tsx";
import { count, plural } from "../../ui/words.ts";
import { wallClock, withOffsets } from "../../ui/zones.ts";

const SHOWN_AFTER_END_MS = 5 * MINUTE_MS;
const TITLES = { running: "Backfill running", completed: "Backfill complete", stopped: "Backfill stopped" };

const hereOf = (visit: MemberVisit): string => `/destinations/${idOf(visit)}`;

/** The destination's latest backfill, if it runs or has just ended. */
export async function readRecentBackfill(visit: MemberVisit): Promise<Backfill | undefined> {
  const { data } = await listBackfills(visit.app, visit.actor, { destination_id: idOf(visit), limit: 1 });
  return data.find(({ finished_at }) => !finished_at || visit.nowMs - Date.parse(finished_at) < SHOWN_AFTER_END_MS);
}

/** Without a total, progress is measured in time of acceptance. */
function shareDone({ status, total, queued, from, to, reached }: Backfill): number {
  if (status === "completed") return 1;
  if (total !== null) return queued / Math.max(total, 1);
  return (Date.parse(reached ?? from) - Date.parse(from)) / Math.max(Date.parse(to) - Date.parse(from), 1);
}

export const BackfillProgress: FC<{ backfill: Backfill }> = ({ backfill }) => {
  const { status, total, queued, destination_id } = backfill;
  return (
    <Card id="backfill">
      <div class="row spread">
        <p>
          <strong>{TITLES[status]}:</strong> {count(queued)}
          {total !== null && ` of ${count(total)}`} queued
          {backfill.waiting_for_room && ". It goes on when the destination can take more"}.{" "}
          <span class="muted">
            Started <Ago at={backfill.created_at} />.
          </span>
        </p>
        {status === "running" && useRole("portal_manage") && (
          <PostButton to={`/destinations/${destination_id}/stop-backfill`} look="small">
            Stop
          </PostButton>
        )}
      </div>
      <progress
        class={status === "completed" ? "good" : "info"}
        value={shareDone(backfill)}
        max={1}
        aria-label="Backfill progress"
      />
    </Card>
  );
};

async function rangeView(visit: MemberVisit): Promise<Answer> {
  const { name } = await getDestination(visit.app, visit.actor, idOf(visit));
  const weekAgo = wallClock(iso(visit.nowMs - 7 * DAY_MS), visit.zone);
  return (
    <DialogForm title={`Backfill ${name}`} back={hereOf(visit)} submit="Preview">
      <p>Sends the earlier events that its present settings match and that it has no delivery of.</p>
      <Input name="from" label="From" type="datetime-local" step="1" value={weekAgo} required />
      <Input name="to" label="To" type="datetime-local" step="1" hint="Leave it empty for now." />
    </DialogForm>
  );
}

const LeftOut: FC<{ preview: BackfillPreview; from: Date }> = ({ preview: { with_delivery, retained_from }, from }) => (
  <>
    {with_delivery > 0 && (
      <p class="muted">
        Left out: {plural(with_delivery, "event")} with a delivery. Those that failed or were skipped can be retried.
      </p>
    )}
    {from.getTime() < Date.parse(retained_from) && (
      <p class="muted">
        Payloads from before <Time at={retained_from} /> have expired.
      </p>
    )}
  </>
);

async function previewView(visit: MemberVisit, range: BackfillRange): Promise<Answer> {
  const preview = await previewBackfill(visit.app, visit.actor, idOf(visit), range);
  const back = hereOf(visit);
  if (preview.total === 0 && !preview.total_capped) {
    return (
      <Dialog title="Nothing to backfill" back={back}>
        <p>It has missed no retained event in that time.</p>
        <LeftOut preview={preview} from={range.from} />
        <div class="row">
          <CloseButton back={back} />
        </div>
      </Dialog>
    );
  }
  const amount = `${preview.total_capped ? "at least " : ""}${plural(preview.total, "event")}`;
  return (
    <DialogForm title={`Send ${amount}?`} back={back} submit="Start the backfill">
      <p>They go oldest first, with their own IDs. New events are not held up, and the backfill can be stopped.</p>
      <LeftOut preview={preview} from={range.from} />
      <Hidden name="from" value={textOf(visit.form, "from")} />
      <Hidden name="to" value={textOf(visit.form, "to")} />
      <Hidden name="request_id" value={crypto.randomUUID()} />
    </DialogForm>
  );
}

/** Only the preview's form has a request ID. */
const isPreview = (sent: FormData): boolean => !sent.has("request_id");

async function submit(visit: MemberVisit): Promise<Answer> {
  const typedRange = given<string>({ from: textOf(visit.form, "from"), to: textOf(visit.form, "to") });
  const range = withOffsets(typedRange, visit.zone);
  if (isPreview(visit.form)) return previewView(visit, parseInput(BackfillRange, range));
  const input = parseInput(BackfillInput, { ...range, request_id: textOf(visit.form, "request_id") });
  await startBackfill(visit.app, visit.actor, idOf(visit), input);
  return redirect(visit, hereOf(visit), "Backfill started.");
}

async function stop(visit: MemberVisit): Promise<Answer> {
  await getDestination(visit.app, visit.actor, idOf(visit));
  const backfill = await readRecentBackfill(visit);
  if (backfill) await stopBackfill(visit.app, visit.actor, backfill.id);
  return redirect(visit, hereOf(visit), "The backfill has ended. What it queued stays queued.");
}

export const backfillRoutes: Route[] = [
  ...form("/destinations/:id/backfill", "admin", rangeView, submit, { onlyShows: isPreview }),
  action("/destinations/:id/stop-backfill", "admin", stop),
];
