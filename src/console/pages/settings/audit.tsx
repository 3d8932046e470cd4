/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { type AuditEntry, AuditQuery, listAudit } from "../../../accounts/audit.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { type MemberVisit, withQuery } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import { Input } from "../../ui/fields.tsx";
import { FilterForm, RangeFields, readFilters } from "../../ui/filters.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { sentence, shortId } from "../../ui/words.ts";
import { SettingsPage } from "./frame.tsx";

const HERE = "/settings/audit";

const Action: FC<{ entry: AuditEntry }> = ({ entry: { action, details, actor } }) => (
  <>
    {Object.keys(details).length === 0 ? (
      action
    ) : (
      <details>
        <summary>{action}</summary>
        <code class="muted">{JSON.stringify(details)}</code>
      </details>
    )}
    <small class="phone">{actor.label}</small>
  </>
);

const Target: FC<AuditEntry["target"]> = ({ type, id }) => (
  <>
    {sentence(type)}{" "}
    {id && (
      <a class="minor" href={withQuery(HERE, { target_id: id })}>
        <code>{shortId(id)}</code>
      </a>
    )}
  </>
);

async function view(visit: MemberVisit): Promise<Answer> {
  const { query, input, fault } = readFilters(visit, AuditQuery);
  const found = input && (await listAudit(visit.app, visit.actor, input));
  return (
    <SettingsPage
      title="Audit log"
      about="Who did what. Each entry is also an event that a SIEM destination can receive."
    >
      <FilterForm fault={fault}>
        <div class="filters">
          <Input name="action" label="Action" value={query.action} placeholder="device.created" />
          <Input name="target_id" label="Target ID" value={query.target_id} />
          <RangeFields query={query} />
        </div>
      </FilterForm>
      {found && (
        <Card flush>
          {found.data.length === 0 ? (
            <Empty icon="search" title="No entries match">
              Try a wider time range, or clear the filters.
            </Empty>
          ) : (
            <Table
              label="Audit entries"
              rows={found.data}
              columns={[
                { head: "Time", cell: (entry) => <Time at={entry.created_at} /> },
                { head: "Action", cell: (entry) => <Action entry={entry} />, look: "wrap" },
                {
                  head: "By",
                  cell: ({ actor }) => (
                    <>
                      {actor.label} {actor.kind !== "user" && <span class="tag">{sentence(actor.kind)}</span>}
                    </>
                  ),
                  look: "wide clip",
                },
                { head: "Target", cell: ({ target }) => <Target {...target} />, look: "wide tight" },
              ]}
            />
          )}
          <Pager next={found.next_cursor} />
        </Card>
      )}
    </SettingsPage>
  );
}

export const auditRoutes: Route[] = [page(HERE, "viewer", view)];
