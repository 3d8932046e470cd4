/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { hasRole } from "../../../accounts/actor.ts";
import { viewEvent } from "../../../diagnostics/event.ts";
import { parseInput } from "../../../platform/input.ts";
import { ErasureInput, listErasures, startErasure } from "../../../recovery/erasure/erasures.ts";
import { textOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, page, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import { useVisit } from "../../ui/context.ts";
import { DialogForm, DialogLink } from "../../ui/dialog.tsx";
import { Input } from "../../ui/fields.tsx";
import { Hidden } from "../../ui/form.tsx";
import { Page } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { count, plural, sentence } from "../../ui/words.ts";

const HERE = "/settings/erasures";
const LISTED = 100;

async function listView({ app, actor }: MemberVisit): Promise<Answer> {
  const { data } = await listErasures(app, actor, { limit: LISTED });
  const erase = hasRole(actor, "admin") && (
    <DialogLink to={`${HERE}/new`} look="danger">
      Erase a resource
    </DialogLink>
  );
  return (
    <Page
      title="Erasures"
      about={`The latest ${LISTED}. What was erased is not named, since its name is erased too.`}
      back={{ href: "/settings", label: "Settings" }}
      actions={erase}
      live
      slow={data.every(({ finished_at }) => finished_at)}
    >
      <Card id="erasures" flush>
        {data.length === 0 ? (
          <Empty icon="search" title="No erasures">
            Erase all events about a resource here, or one event from its own page.
          </Empty>
        ) : (
          <Table
            label="Erasures"
            rows={data}
            columns={[
              { head: "Started", cell: (row) => <Time at={row.created_at} /> },
              { head: "By", cell: (row) => row.actor, look: "clip" },
              { head: "Resource type", cell: (row) => row.resource_type ?? "Chosen events", look: "clip" },
              { head: "Status", cell: (row) => sentence(row.status) },
              { head: "Events", cell: (row) => count(row.events) },
              { head: "Kept readings", cell: (row) => count(row.kept_readings) },
              { head: "Deliveries ended", cell: (row) => count(row.deliveries_ended) },
            ]}
          />
        )}
      </Card>
    </Page>
  );
}

const Consequences: FC = () => (
  <>
    <p>
      Payloads, readings, responses and addresses are removed for good, and waiting deliveries fail. The record of what
      was sent, and when, stays.
    </p>
    <Hidden name="request_id" value={textOf(useVisit().form, "request_id") ?? crypto.randomUUID()} />
  </>
);

function resourceView(): Answer {
  return (
    <DialogForm title="Erase a resource" back={HERE} submit="Erase" danger>
      <Input name="resource.type" label="Resource type" hint="As its events have it, or device." required />
      <Input name="resource.id" label="Resource ID" hint="A device also loses its name and external ID." required />
      <Consequences />
    </DialogForm>
  );
}

async function eventView(visit: MemberVisit): Promise<Answer> {
  const { id, type } = await viewEvent(visit.app, visit.actor, idOf(visit));
  return (
    <DialogForm title={`Erase this ${type} event?`} back={`/events/${id}`} submit="Erase" danger>
      <Consequences />
    </DialogForm>
  );
}

async function erase(visit: MemberVisit, scope: object, next: string): Promise<Answer> {
  const input = parseInput(ErasureInput, { request_id: textOf(visit.form, "request_id"), ...scope });
  const { status, events } = await startErasure(visit.app, visit.actor, input);
  const rest = status === "running" ? " so far. It goes on in the background" : "";
  return redirect(visit, next, `Erased ${plural(events, "event")}${rest}.`);
}

function eraseResource(visit: MemberVisit): Promise<Answer> {
  const resource = { type: textOf(visit.form, "resource.type"), id: textOf(visit.form, "resource.id") };
  return erase(visit, { resource }, HERE);
}

async function eraseEvent(visit: MemberVisit): Promise<Answer> {
  const { id } = await viewEvent(visit.app, visit.actor, idOf(visit));
  return erase(visit, { event_ids: [id] }, `/events/${id}`);
}

export const erasureRoutes: Route[] = [
  page(HERE, "viewer", listView),
  ...form(`${HERE}/new`, "admin", resourceView, eraseResource),
  ...form("/events/:id/erase", "admin", eventView, eraseEvent),
];
