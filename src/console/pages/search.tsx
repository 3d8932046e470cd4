/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { FindQuery, FOUND_OF_A_KIND, type Found, findAnything } from "../../diagnostics/find.ts";
import { parseInput } from "../../platform/input.ts";
import { redirect } from "../http/redirect.ts";
import { type Answer, page, type Route } from "../http/route.ts";
import { type MemberVisit, queryOf, withQuery } from "../http/visit.ts";
import { Card, Empty } from "../ui/blocks.tsx";
import { Page } from "../ui/page.tsx";
import { Table } from "../ui/table.tsx";
import { EventTable } from "./deliveries/event-table.tsx";
import { deletedName, destinationPath, devicePath, removedName } from "./deliveries/subject.tsx";
import { DeliveryTable } from "./deliveries/table.tsx";

type Hit = { id: string; kind: string; name: string; href: string; external_id?: string | null };

const TAKES = "an event, delivery or device ID, a name, an external ID, a resource ID or a correlation ID";

function namedHits({ devices, destinations, profiles }: Found): Hit[] {
  return [
    ...devices.map(({ id, name, gone, external_id }) => ({
      id,
      kind: "Device",
      name: gone ? deletedName(name) : name,
      href: devicePath(id, gone),
      external_id,
    })),
    ...destinations.map(({ id, name, gone }) => ({
      id,
      kind: "Destination",
      name: gone ? removedName(name) : name,
      href: destinationPath(id, gone),
    })),
    ...profiles.map(({ id, name }) => ({ id, kind: "Profile", name, href: `/profiles/${id}` })),
  ];
}

/** The page of the thing whose own ID was given. */
function pageOfId(found: Found, id: string): string | undefined {
  const pages = [
    ...found.deliveries.map((delivery) => ({ id: delivery.id, href: `/deliveries/${delivery.id}` })),
    ...found.events.map((event) => ({ id: event.id, href: `/events/${event.id}` })),
    ...namedHits(found),
  ];
  // A frame's first reading lends its ID to the others, as their correlation ID.
  const isShared = found.events.filter((event) => event.correlation_id === id).length > 1;
  return isShared ? undefined : pages.find((each) => each.id === id)?.href;
}

/** A full list was cut short, so it links to the searches that have the rest. */
const Rest: FC<{ path: string; q: string; rows: Found["events" | "deliveries"] }> = ({ path, q, rows }) => {
  if (rows.length < FOUND_OF_A_KIND) return null;
  const filter = rows.some(({ resource }) => resource?.id === q) ? { resource_id: q } : { correlation_id: q };
  return (
    <a class="button small" href={withQuery(path, filter)}>
      View all
    </a>
  );
};

const Results: FC<{ q: string; found: Found }> = ({ q, found }) => {
  const { events, deliveries, devices } = found;
  const named = namedHits(found);
  if (named.length + events.length + deliveries.length === 0) {
    const inPayloads = (
      <a class="button" href={withQuery("/events", { text: q })}>
        Look for it in payloads
      </a>
    );
    return (
      <Card flush>
        <Empty icon="search" title="Nothing found" action={inPayloads}>
          Part of a name or external ID is enough. Other IDs must be whole and exact.
        </Empty>
      </Card>
    );
  }
  const allDevices = devices.length >= FOUND_OF_A_KIND && (
    <a class="button small" href={withQuery("/devices", { search: q })}>
      View all devices
    </a>
  );
  return (
    <>
      {deliveries.length > 0 && (
        <Card
          title="Deliveries"
          id="found-deliveries"
          aside={<Rest path="/deliveries" q={q} rows={deliveries} />}
          flush
        >
          <DeliveryTable rows={deliveries} />
        </Card>
      )}
      {events.length > 0 && (
        <Card title="Events" id="found-events" aside={<Rest path="/events" q={q} rows={events} />} flush>
          <EventTable rows={events} />
        </Card>
      )}
      {named.length > 0 && (
        <Card title="Names" id="found-names" aside={allDevices} flush>
          <Table
            label="Names"
            rows={named}
            columns={[
              { head: "Name", cell: (hit) => <a href={hit.href}>{hit.name}</a>, look: "wrap" },
              { head: "Kind", cell: (hit) => hit.kind },
              { head: "External ID", cell: (hit) => hit.external_id, look: "wide clip" },
            ]}
          />
        </Card>
      )}
    </>
  );
};

async function view(visit: MemberVisit): Promise<Answer> {
  const q = queryOf(visit).q?.trim();
  if (!q) return <Page title="Search" about={`The search box takes ${TAKES}.`} />;
  const found = await findAnything(visit.app, visit.actor, parseInput(FindQuery, { q }));
  const own = pageOfId(found, q.toLowerCase());
  if (own) return redirect(visit, own);
  return (
    <Page title="Search" about={`What goes by “${q}”.`}>
      <Results q={q} found={found} />
    </Page>
  );
}

export const searchRoutes: Route[] = [page("/search", "viewer", view)];
