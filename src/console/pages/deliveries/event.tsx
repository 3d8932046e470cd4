/** @jsxImportSource hono/jsx */
import { viewEvent } from "../../../diagnostics/event.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit } from "../../http/visit.ts";
import { Card, Copyable } from "../../ui/blocks.tsx";
import { Page } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { AdviceCallout } from "../advice.tsx";
import { ReadingCard, Timeline } from "./evidence.tsx";
import { DeliveryTable } from "./table.tsx";

async function view(visit: MemberVisit): Promise<Answer> {
  const event = await viewEvent(visit.app, visit.actor, idOf(visit));
  const about = (
    <>
      Event <code>{event.id}</code>, accepted <Time at={event.created_at} />
    </>
  );
  const back = event.reading
    ? { href: `/devices/${event.device_id}`, label: "Device" }
    : { href: "/deliveries", label: "Delivery" };
  return (
    <Page
      title={event.type}
      about={about}
      back={back}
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
      <div class={event.reading ? "columns" : undefined}>
        <div class="stack">
          <Timeline stages={event.stages} />
          <Card title="Envelope">
            {event.envelope === null ? (
              <p class="muted">The payload has expired.</p>
            ) : (
              <Copyable label="Envelope" text={event.envelope} />
            )}
          </Card>
        </div>
        {event.reading && <ReadingCard reading={event.reading} deviceId={event.device_id} />}
      </div>
    </Page>
  );
}

export const eventRoutes: Route[] = [page("/events/:id", "viewer", view)];
