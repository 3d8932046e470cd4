/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import {
  type AuditEntry,
  AuditQuery,
  auditChoices,
  listAudit,
  namesOfTargets,
} from "../../../accounts/audit-search.ts";
import { type Answer, page, type Route } from "../../http/route.ts";
import { type MemberVisit, withQuery } from "../../http/visit.ts";
import { Card, Empty } from "../../ui/blocks.tsx";
import { Input, type Option, Select } from "../../ui/fields.tsx";
import { FilterForm, RangeFields, readFilters } from "../../ui/filters.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { Time } from "../../ui/time.tsx";
import { sentence, shortId } from "../../ui/words.ts";
import { SettingsPage } from "./frame.tsx";

const HERE = "/settings/audit";

const Action: FC<{ entry: AuditEntry; targetName: string | undefined }> = ({
  entry: { action, details, actor },
  targetName,
}) => (
  <>
    {Object.keys(details).length === 0 ? (
      action
    ) : (
      <details>
        <summary>{action}</summary>
        <code class="muted">{JSON.stringify(details)}</code>
      </details>
    )}
    <small class="phone">{[actor.label, targetName].filter(Boolean).join(" → ")}</small>
  </>
);

const Target: FC<AuditEntry["target"] & { name: string | undefined }> = ({ type, id, name }) => (
  <>
    {name ?? sentence(type)}
    <small>
      {name && `${sentence(type)} `}
      {id && (
        <a class="minor" href={withQuery(HERE, { target_id: id })}>
          <code>{shortId(id)}</code>
        </a>
      )}
    </small>
  </>
);

/** Each kind's actions follow a choice for them all. */
function actionOptions(actions: string[]): Option[] {
  const kinds = Map.groupBy(actions, (action) => action.replace(/\..*/, ""));
  return [...kinds].flatMap(([kind, own]): Option[] => [
    [`${kind}.*`, `${sentence(kind)}: any action`],
    ...own.map((action): Option => [action, action]),
  ]);
}

async function view(visit: MemberVisit): Promise<Answer> {
  const { app, actor } = visit;
  const { query, input, fault } = readFilters(visit, AuditQuery);
  const [found, { actions, actors }] = await Promise.all([
    input && listAudit(app, actor, input),
    auditChoices(app, actor),
  ]);
  const names = await namesOfTargets(app, actor, found?.data ?? []);
  const any: Option = ["", "Any"];
  return (
    <SettingsPage
      title="Audit log"
      about="Who did what. Each entry is also an event that a SIEM destination can receive."
    >
      <FilterForm fault={fault}>
        <div class="filters">
          <Select name="action" label="Action" value={query.action} options={[any, ...actionOptions(actions)]} />
          <Select
            name="actor"
            label="By"
            value={query.actor}
            options={[any, ...actors.map((label): Option => [label, label])]}
          />
          <Input name="target_id" label="Target ID" value={query.target_id} placeholder="Whole or short" />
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
                {
                  head: "Action",
                  cell: (entry) => <Action entry={entry} targetName={names.get(entry.target.id ?? "")} />,
                  look: "wrap",
                },
                {
                  head: "By",
                  cell: ({ actor }) => (
                    <>
                      {actor.label} {actor.kind !== "user" && <span class="tag">{sentence(actor.kind)}</span>}
                    </>
                  ),
                  look: "wide clip",
                },
                {
                  head: "Target",
                  cell: ({ target }) => <Target {...target} name={names.get(target.id ?? "")} />,
                  look: "wide clip",
                },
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
