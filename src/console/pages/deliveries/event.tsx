/** @jsxImportSource hono/jsx */

import type { FC } from "hono/jsx";
import { hasRole } from "../../../accounts/actor.ts";
import { type EventView, viewEvent } from "../../../diagnostics/event.ts";
import { AUDIT_PREFIX } from "../../../events/event.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit, withQuery } from "../../http/visit.ts";
import { Card, Copyable, Facts } from "../../ui/blocks.tsx";
import { DialogLink } from "../../ui/dialog.tsx";
import { Page } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { AdviceCallout } from "../advice.tsx";
import { ReadingCard, Timeline } from "./evidence.tsx";
import { devicePath, ResourceLink } from "./subject.tsx";
import { DeliveryTable } from "./table.tsx";

const EventRecord: FC<{ event: EventView }> = ({ event }) => {
  const { correlation_id, api_key_id, api_key_name } = event;
  return (
    <Card title="Record" id="record">
      <Facts
        of={[
          ["Resource", (event.resource ?? event.device_id) && <ResourceLink of={event} />],
          [
            "Correlation",
            correlation_id && (
              <a href={withQuery("/events", { correlation_id })}>
                <code>{correlation_id}</code>
              </a>
            ),
          ],
          ["Protocol", event.protocol],
          ["Published by", api_key_id && `API key ${api_key_name ?? api_key_id}`],
        ]}
      />
    </Card>
  );
};

async function view(visit: MemberVisit): Promise<Answer> {
  const event = await viewEvent(visit.app, visit.actor, idOf(visit));
  const about = (
    <>
      Event <code>{event.id}</code>, accepted <Time at={event.created_at} />
    </>
  );
  const back =
    event.reading && event.device_id
      ? { href: devicePath(event.device_id, event.device_deleted), label: "Device" }
      : { href: "/deliveries", label: "Delivery" };
  const canErase =
    hasRole(visit.actor, "admin") && event.payload_state !== "erased" && !event.type.startsWith(AUDIT_PREFIX);
  return (
    <Page
      title={event.type}
      about={about}
      back={back}
      actions={
        canErase && (
          <DialogLink to={`/events/${event.id}/erase`} look="danger">
            Erase
          </DialogLink>
        )
      }
      live
      slow={event.deliveries.every((delivery) => delivery.finished_at)}
    >
      {event.next_step && <AdviceCallout advice={event.next_step} subject={{}} title="No deliveries" />}
      {event.deliveries.length > 0 && (
        <Card title="Deliveries" flush>
          <DeliveryTable rows={event.deliveries} />
        </Card>
      )}
      {event.excluded.length > 0 && (
        <Card title="Destinations that did not take it" flush>
          <Table
            label="Destinations that did not take it"
            rows={event.excluded}
            columns={[
              {
                head: "Destination",
                cell: (row) => <a href={`/destinations/${row.destination_id}`}>{row.destination_name}</a>,
                look: "clip",
              },
              { head: "By its present settings", cell: (row) => row.text },
            ]}
          />
        </Card>
      )}
      <div class="columns">
        <div class="stack">
          <Timeline stages={event.stages} />
          <Card title="Envelope">
            {event.envelope === null ? (
              <p class="muted">The payload has {event.payload_state === "erased" ? "been erased" : "expired"}.</p>
            ) : (
              <Copyable label="Envelope" text={event.envelope} />
            )}
          </Card>
        </div>
        <div class="stack">
          {event.reading && <ReadingCard reading={event.reading} deviceId={event.device_id} />}
          <EventRecord event={event} />
        </div>
      </div>
    </Page>
  );
}

export const eventRoutes: Route[] = [page("/events/:id", "viewer", view)];
