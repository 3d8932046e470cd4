/** @jsxImportSource hono/jsx */
import { EventQuery, listEvents } from "../../../diagnostics/event-list.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { Badge, Card, Empty } from "../../ui/blocks.tsx";
import { FilterForm, RangeFields, readFilters } from "../../ui/filters.tsx";
import { Page } from "../../ui/page.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";

async function view(visit: MemberVisit): Promise<Answer> {
  const { query, input, fault } = readFilters(visit, EventQuery);
  const found = input && (await listEvents(visit.app, visit.actor, input));
  return (
    <Page
      title="Events"
      about="All that was accepted. Open one that has no delivery to see why."
      back={{ href: "/deliveries", label: "Delivery" }}
    >
      <FilterForm fault={fault}>
        <div class="filters">
          <RangeFields query={query} />
        </div>
      </FilterForm>
      {found && (
        <Card flush>
          {found.data.length === 0 ? (
            <Empty icon="search" title="No events in this period">
              A frame or request that was refused leaves no event.
            </Empty>
          ) : (
            <Table
              label="Events"
              rows={found.data}
              columns={[
                {
                  head: "Event",
                  look: "clip",
                  cell: (event) => (
                    <>
                      <a href={`/events/${event.id}`}>{event.type}</a>
                      <small class="phone">
                        <Time at={event.created_at} />
                      </small>
                    </>
                  ),
                },
                { head: "Protocol", cell: (event) => event.protocol, look: "wide" },
                { head: "Correlation ID", cell: (event) => event.correlation_id, look: "wide clip" },
                {
                  head: "Deliveries",
                  cell: (event) => event.delivery_count || <Badge tone="plain">None</Badge>,
                  look: "number tight",
                },
                { head: "Accepted", cell: (event) => <Time at={event.created_at} />, look: "tight wide" },
              ]}
            />
          )}
          <Pager next={found.next_cursor} />
        </Card>
      )}
    </Page>
  );
}

export const eventListRoutes: Route[] = [page("/events", "viewer", view)];
