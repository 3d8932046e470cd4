/** @jsxImportSource hono/jsx */

import type { FC } from "hono/jsx";
import { hasRole } from "../../../accounts/actor.ts";
import { catalogueOf, EntryQuery, type EntryView, pageOfEntries } from "../../../catalogue/entries.ts";
import { parseInput } from "../../../platform/input.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { type MemberVisit, queryOf, withQuery } from "../../http/visit.ts";
import { Badge, Card, Copyable, Empty } from "../../ui/blocks.tsx";
import { DialogLink } from "../../ui/dialog.tsx";
import { Page } from "../../ui/page.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { SettingsPage } from "../settings/frame.tsx";
import { CATALOGUE, ocsfLabel, pretty } from "./editing.tsx";

const Json: FC<{ label: string; of: string; value: unknown }> = ({ label, of, value }) =>
  value === null ? null : (
    <details>
      <summary>{label}</summary>
      <Copyable label={`${label} of ${of}`} text={pretty(value)} />
    </details>
  );

const About: FC<{ entry: EntryView }> = ({ entry: { name, description, ocsf, example, schema } }) => (
  <>
    {description}
    {ocsf && <small>OCSF: {ocsfLabel(ocsf)}</small>}
    <Json label="Example" of={name} value={example} />
    <Json label="Schema" of={name} value={schema} />
  </>
);

const Controls: FC<{ entry: EntryView }> = ({ entry: { name, scope } }) => (
  <div class="row">
    <a class="button small" href={withQuery(`${CATALOGUE}/edit`, { name })}>
      {scope === "platform" ? "Replace here" : "Edit"}
    </a>
    {scope === "workspace" && (
      <DialogLink to={withQuery(`${CATALOGUE}/delete`, { name })} look="small">
        Delete
      </DialogLink>
    )}
  </div>
);

async function view(visit: MemberVisit): Promise<Answer> {
  const query = parseInput(EntryQuery, queryOf(visit));
  const { data, next_cursor } = pageOfEntries(await catalogueOf(visit.app, visit.actor), query);
  const isAdmin = hasRole(visit.actor, "admin");
  const add = isAdmin && (
    <a class="button primary" href={`${CATALOGUE}/new`}>
      New event type
    </a>
  );
  const Frame = visit.portal ? Page : SettingsPage;
  return (
    <Frame title="Event types" about="The events that a destination can subscribe to." actions={add}>
      <Card flush>
        {data.length === 0 ? (
          <Empty icon="code" title="No event types">
            {visit.portal
              ? "None has been described. A destination can still subscribe to any type by name."
              : "Any type can be published without an entry. Describe one to send its example as a test, to enforce its schema, or to give it an OCSF class."}
          </Empty>
        ) : (
          <Table
            label="Event types"
            rows={data}
            columns={[
              {
                head: "Type",
                look: "wrap",
                cell: ({ name, scope, enforce }) => (
                  <>
                    <code>{name}</code> {enforce && <Badge tone="info">Enforced</Badge>}
                    {scope === "platform" && !visit.portal && <small>From the platform</small>}
                  </>
                ),
              },
              { head: "Description", cell: (entry) => <About entry={entry} />, look: "wrap" },
              isAdmin && { head: "", cell: (entry) => <Controls entry={entry} />, look: "tight" },
            ]}
          />
        )}
        <Pager next={next_cursor} />
      </Card>
    </Frame>
  );
}

export const portalCatalogueRoutes: Route[] = [page("/event-types", "viewer", view)];
export const catalogueRoutes: Route[] = [page(CATALOGUE, "viewer", view)];
