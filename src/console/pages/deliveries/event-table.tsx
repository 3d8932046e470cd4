/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { ListedEvent } from "../../../diagnostics/event-list.ts";
import { Badge } from "../../ui/blocks.tsx";
import { Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { ResourceLink } from "./subject.tsx";

export const EventTable: FC<{ rows: ListedEvent[] }> = ({ rows }) => (
  <Table
    label="Events"
    rows={rows}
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
      { head: "Resource", cell: (event) => <ResourceLink of={event} />, look: "clip" },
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
);
