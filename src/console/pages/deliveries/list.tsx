/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import * as v from "valibot";
import { hasRole } from "../../../accounts/actor.ts";
import { type DeliverySummary, SearchQuery, searchDeliveries } from "../../../diagnostics/search.ts";
import type { DeliveryFilter } from "../../../history/search/filter.ts";
import { uuid } from "../../../platform/input.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { isHtmx, type MemberVisit, withQuery } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import { useRole } from "../../ui/context.ts";
import { DialogLink, IN_DIALOG } from "../../ui/dialog.tsx";
import { type Query, readFilters } from "../../ui/filters.tsx";
import { Live, Page } from "../../ui/page.tsx";
import { Pager } from "../../ui/table.tsx";
import { DeliveryFilters, readChoices } from "./filters.tsx";
import { showsRetriable } from "./request.tsx";
import { readRecentSweeps, SweepProgress } from "./sweeps.tsx";
import { DeliveryTable } from "./table.tsx";

const RECOVER = "/deliveries/recover";

const SelectionBar: FC = () => (
  <div class="row" id="selection" hx-morph-skip>
    <button type="submit" class="button small" name="action" value="retry" data-takes="failed,cancelled,skipped">
      Retry
    </button>
    <button type="submit" class="button small" name="action" value="replay" data-takes="delivered">
      Replay
    </button>
    <button type="submit" class="button small" name="action" value="cancel" data-takes="pending">
      Cancel
    </button>
    <small data-selected aria-live="polite">
      the selected rows
    </small>
  </div>
);

const Results: FC<{ rows: DeliverySummary[] }> = ({ rows }) => {
  const isAdmin = useRole("portal_manage");
  return (
    <form id="results" method="get" action={RECOVER} hx-get={RECOVER} {...IN_DIALOG} data-newest={rows[0]?.id}>
      <div class="card-head">
        {isAdmin ? <SelectionBar /> : <small>Newest first</small>}
        <span class="pulse scripted">Live</span>
      </div>
      <DeliveryTable rows={rows} selectable={isAdmin} />
    </form>
  );
};

/** They take only what the filters show. */
const BulkActions: FC<{ filter: DeliveryFilter; query: Query }> = ({ filter, query }) => {
  if (filter.failure === "unrecoverable") {
    return <DialogLink to={withQuery("/deliveries/dismiss", query)}>Dismiss all matches</DialogLink>;
  }
  if (filter.failure === "dismissed" || !showsRetriable(filter)) return null;
  const which = filter.status ? ` (${filter.status})` : "";
  return (
    <>
      <DialogLink to={withQuery("/deliveries/sweep", query)}>Sweep all matches{which || " (failed)"}</DialogLink>
      <DialogLink to={withQuery("/deliveries/retry-matches", query)} look="primary">
        Retry eligible matches{which}
      </DialogLink>
    </>
  );
};

/** While rows are in use, a refresh names the first. A cursor leaves out its own row, so this is the ID after it. */
function heldCursor({ c }: MemberVisit): string | undefined {
  const newest = c.req.header("x-newest");
  if (!v.is(uuid, newest)) return undefined;
  const next = (BigInt(`0x${newest.replaceAll("-", "")}`) + 1n).toString(16).padStart(32, "0").slice(-32);
  return next.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

async function view(visit: MemberVisit): Promise<Answer> {
  const { app, actor } = visit;
  const { query, input, fault } = readFilters(visit, SearchQuery);
  const { cursor: _cursor, limit: _limit, ...filter } = query;
  const [found, sweeps, choices] = await Promise.all([
    input && searchDeliveries(app, actor, { ...input, cursor: heldCursor(visit) ?? input.cursor }),
    readRecentSweeps(visit),
    // A refresh keeps the filter form that the page has.
    isHtmx(visit) ? null : readChoices(visit),
  ]);
  const actions = input && hasRole(actor, "portal_manage") && <BulkActions filter={input} query={filter} />;
  return (
    // The address gets the times' offsets, so that a link to it means the same in every zone.
    <Page
      title="Delivery"
      about={
        <>
          Each event's way to each destination.{" "}
          {!visit.portal && (
            <>
              For events with no delivery, see <a href="/events">all events</a>.
            </>
          )}
        </>
      }
      actions={actions}
      address={withQuery("/deliveries", query)}
    >
      {choices && <DeliveryFilters query={query} choices={choices} fault={fault} />}
      {found && (
        <Live>
          {sweeps.map((sweep) => (
            <SweepProgress sweep={sweep} />
          ))}
          <Card id="deliveries" flush>
            {found.data.length > 0 ? (
              <Results rows={found.data} />
            ) : Object.keys(filter).length > 0 ? (
              <Empty
                icon="search"
                title="No deliveries match"
                action={
                  filter.event_id ? (
                    <a class="button" href={`/events/${input?.event_id}`}>
                      See why this event has none
                    </a>
                  ) : (
                    filter.resource_id && (
                      <a class="button" href={withQuery("/events", { resource_id: filter.resource_id })}>
                        See this resource's events
                      </a>
                    )
                  )
                }
              >
                Widen the filters. An event that no destination took has no delivery.
              </Empty>
            ) : (
              <Empty
                icon="delivery"
                title="No deliveries yet"
                action={
                  !visit.portal && (
                    <a class="button" href="/">
                      See the first steps
                    </a>
                  )
                }
              >
                One appears here for each event that a destination takes.
              </Empty>
            )}
            <Pager next={found.next_cursor} />
          </Card>
        </Live>
      )}
    </Page>
  );
}

export const deliveryListRoutes: Route[] = [page("/deliveries", "viewer", view)];
