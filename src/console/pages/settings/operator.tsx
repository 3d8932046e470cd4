/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { operatorActor } from "../../../accounts/actor.ts";
import {
  createWorkspace,
  getWorkspace,
  listWorkspaces,
  NewWorkspace,
  updateWorkspace,
  type WorkspaceView,
} from "../../../accounts/workspaces.ts";
import { parseInput } from "../../../platform/input.ts";
import { PageQuery } from "../../../platform/paging.ts";
import { numberOf, numbersOf, typed } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, page, type Route } from "../../http/route.ts";
import { idOf, type OperatorVisit, queryOf } from "../../http/visit.ts";
import { Card } from "../../ui/blocks.tsx";
import { DialogForm, DialogLink } from "../../ui/dialog.tsx";
import { Checkbox, Input, NumberInput } from "../../ui/fields.tsx";
import { ShownOnce } from "../../ui/shown-once.tsx";
import { Pager, Table } from "../../ui/table.tsx";
import { count } from "../../ui/words.ts";
import { SettingsPage } from "./frame.tsx";

const HERE = "/settings/workspaces";
const RESERVE_FACTOR = 50;

async function view(visit: OperatorVisit): Promise<Answer> {
  const { data, next_cursor } = await listWorkspaces(visit.app, parseInput(PageQuery, queryOf(visit)));
  const create = (
    <DialogLink to={`${HERE}/new`} look="primary">
      New workspace
    </DialogLink>
  );
  return (
    <SettingsPage title="All workspaces" about="Every workspace of this installation, and its limits." actions={create}>
      <Card flush>
        <Table
          label="Workspaces"
          rows={data}
          columns={[
            {
              head: "Name",
              cell: (row) => (
                <>
                  {row.name}
                  <small class="wide">
                    <code>{row.id}</code>
                  </small>
                </>
              ),
              look: "wrap",
            },
            { head: "Backlog", cell: (row) => count(row.backlog), look: "number" },
            { head: "Ceiling", cell: (row) => count(row.limits.max_pending), look: "number" },
            { head: "Outage reserve", cell: (row) => count(row.limits.outage_reserve), look: "number wide" },
            { head: "At once", cell: (row) => count(row.limits.concurrency), look: "number wide" },
            { head: "A second", cell: (row) => count(row.limits.rate_per_second), look: "number wide" },
            {
              head: "",
              cell: (row) => (
                <DialogLink to={`${HERE}/${row.id}`} look="small">
                  Edit
                </DialogLink>
              ),
              look: "tight",
            },
          ]}
        />
        <Pager next={next_cursor} />
      </Card>
    </SettingsPage>
  );
}

const WorkspaceFields: FC<Partial<WorkspaceView>> = ({ name, limits, import_credentials }) => {
  const followsCeiling = !limits || limits.outage_reserve === RESERVE_FACTOR * limits.max_pending;
  return (
    <>
      <Input name="name" label="Name" value={name} required />
      <div class="halves">
        <NumberInput
          name="limits.concurrency"
          label="Requests at once"
          value={limits?.concurrency}
          placeholder="Default"
        />
        <NumberInput
          name="limits.rate_per_second"
          label="Requests a second"
          value={limits?.rate_per_second}
          placeholder="Default"
        />
        <NumberInput
          name="limits.max_pending"
          label="Backlog ceiling"
          value={limits?.max_pending}
          placeholder="Default"
          hint="Above it, new events are refused."
        />
        <NumberInput
          name="limits.outage_reserve"
          label="Outage reserve"
          value={followsCeiling ? "" : limits.outage_reserve}
          placeholder={`${RESERVE_FACTOR} times the ceiling`}
          hint="Room for destinations that are stopped or slow. 0 turns it off."
        />
      </div>
      <Checkbox name="import_credentials" label="May import existing device credentials" checked={import_credentials} />
    </>
  );
};

function inputOf({ form }: OperatorVisit): NewWorkspace {
  const limits = numbersOf(form, "limits", ["concurrency", "rate_per_second", "max_pending"]);
  return parseInput(NewWorkspace, {
    name: typed(form, "name"),
    limits: { ...limits, outage_reserve: numberOf(form, "limits.outage_reserve") ?? null },
    import_credentials: form.has("import_credentials"),
  });
}

function newView(): Answer {
  return (
    <DialogForm title="New workspace" back={HERE} submit="Create the workspace">
      <WorkspaceFields />
    </DialogForm>
  );
}

async function create(visit: OperatorVisit): Promise<Answer> {
  const { name, api_key } = await createWorkspace(visit.app, visit.operator, inputOf(visit));
  return (
    <ShownOnce title={`The first API key of ${name}`} label="API key" secret={api_key} back={HERE}>
      <p>It has the admin role. You own the new workspace: switch to it in the workspace menu to invite its members.</p>
    </ShownOnce>
  );
}

async function editView(visit: OperatorVisit): Promise<Answer> {
  const workspace = await getWorkspace(visit.app, operatorActor(visit.operator, idOf(visit)));
  return (
    <DialogForm title="Workspace limits" back={HERE} submit="Save">
      <WorkspaceFields {...workspace} />
    </DialogForm>
  );
}

async function save(visit: OperatorVisit): Promise<Answer> {
  await updateWorkspace(visit.app, visit.operator, idOf(visit), inputOf(visit));
  return redirect(visit, HERE, "Saved.");
}

export const operatorRoutes: Route[] = [
  page(HERE, "operator", view),
  ...form(`${HERE}/new`, "operator", newView, create),
  ...form(`${HERE}/:id`, "operator", editView, save),
];
