/** @jsxImportSource hono/jsx */
import { hasRole } from "../../../accounts/actor.ts";
import { listCaptures, NewCapture, startCapture, stopCapture } from "../../../fleet/capture.ts";
import { getDevice } from "../../../fleet/device-search.ts";
import { parseInput } from "../../../platform/input.ts";
import { PageQuery } from "../../../platform/paging.ts";
import { numberOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, action, form, page, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit, queryOf } from "../../http/visit.ts";
import { Badge, Callout, Card, Empty } from "../../ui/blocks.tsx";
import { DialogForm, DialogLink } from "../../ui/dialog.tsx";
import { NumberInput, Select } from "../../ui/fields.tsx";
import { PostButton } from "../../ui/form.tsx";
import { Page } from "../../ui/page.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { Countdown, Time } from "../../ui/time.tsx";
import { plural, sentence } from "../../ui/words.ts";

const hereOf = (visit: MemberVisit): string => `/devices/${idOf(visit)}/capture`;

async function view(visit: MemberVisit): Promise<Answer> {
  const { app, actor } = visit;
  const [{ id, name, capture }, frames] = await Promise.all([
    getDevice(app, actor, idOf(visit)),
    listCaptures(app, actor, idOf(visit), parseInput(PageQuery, queryOf(visit))),
  ]);
  const control = capture ? (
    <PostButton to={`${hereOf(visit)}/stop`}>Stop the capture</PostButton>
  ) : (
    <DialogLink to={`${hereOf(visit)}/start`} look="primary">
      Start a capture
    </DialogLink>
  );
  return (
    <Page
      title="Capture"
      about="What the gateway did with each authenticated frame."
      back={{ href: `/devices/${id}`, label: name }}
      actions={hasRole(actor, "admin") && control}
      live
    >
      {capture && (
        <Callout tone="info">
          Capturing for <Countdown to={capture.ends_at} /> more, or {plural(capture.frames_left, "frame")}.
        </Callout>
      )}
      <Card id="frames" flush>
        {frames.data.length === 0 ? (
          <Empty icon="search" title="No frames captured">
            Frames are recorded only while a capture is on. One that never arrives, or has a wrong credential, leaves no
            record.
          </Empty>
        ) : (
          <Table
            label="Captured frames"
            rows={frames.data}
            rowId={(row) => row.id}
            columns={[
              {
                head: "Received",
                cell: (row) =>
                  row.event_id ? (
                    <a class="minor" href={`/events/${row.event_id}`}>
                      <Time at={row.received_at} precise />
                    </a>
                  ) : (
                    <Time at={row.received_at} precise />
                  ),
              },
              {
                head: "Result",
                cell: ({ result }) => (
                  <Badge tone={result === "accepted" ? "good" : result === "duplicate" ? "plain" : "bad"}>
                    {sentence(result)}
                  </Badge>
                ),
              },
              { head: "Sequence", cell: (row) => row.sequence, look: "number" },
              { head: "Slot", cell: (row) => row.slot, look: "number wide" },
              { head: "Bytes", cell: (row) => row.frame_bytes, look: "number wide" },
              { head: "Wire ID", cell: (row) => row.wire_id, look: "number wide" },
              { head: "Sender", cell: (row) => <code>{row.source}</code>, look: "number wide" },
            ]}
          />
        )}
        <Pager next={frames.next_cursor} />
      </Card>
    </Page>
  );
}

function startView(visit: MemberVisit): Answer {
  return (
    <DialogForm title="Capture this device's frames" back={hereOf(visit)} submit="Start">
      <p>The gateway records each frame that it authenticates from now on, and traces show those stages.</p>
      <div class="fields">
        <Select
          name="duration_seconds"
          label="For"
          value="900"
          options={[
            ["300", "5 minutes"],
            ["900", "15 minutes"],
            ["3600", "1 hour"],
          ]}
        />
        <NumberInput name="max_frames" label="At most this many frames" value={200} />
      </div>
    </DialogForm>
  );
}

async function start(visit: MemberVisit): Promise<Answer> {
  const input = {
    duration_seconds: numberOf(visit.form, "duration_seconds"),
    max_frames: numberOf(visit.form, "max_frames"),
  };
  await startCapture(visit.app, visit.actor, idOf(visit), parseInput(NewCapture, input));
  return redirect(visit, hereOf(visit));
}

export const captureRoutes: Route[] = [
  page("/devices/:id/capture", "viewer", view),
  ...form("/devices/:id/capture/start", "admin", startView, start),
  action("/devices/:id/capture/stop", "admin", async (visit) => {
    await stopCapture(visit.app, visit.actor, idOf(visit));
    return redirect(visit, hereOf(visit), "Capture stopped.");
  }),
];
