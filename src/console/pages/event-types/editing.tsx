/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import {
  catalogueOf,
  deleteEntry,
  type EntryView,
  entryNamed,
  putEntry,
  viewOfEntry,
} from "../../../catalogue/entries.ts";
import { parseEntry } from "../../../catalogue/input.ts";
import type { OcsfClass } from "../../../db/tables/cell/catalogue.ts";
import { activityName, OCSF_CLASSES, OTHER_ACTIVITY } from "../../../events/formats/ocsf-classes.ts";
import { invalid } from "../../../platform/errors.ts";
import { parseExactly } from "../../../platform/json.ts";
import { textOf } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import { type MemberVisit, queryOf } from "../../http/visit.ts";
import { Card } from "../../ui/blocks.tsx";
import { DialogForm } from "../../ui/dialog.tsx";
import { Checkbox, Input, type Option, Select, TextArea } from "../../ui/fields.tsx";
import { Actions, Form } from "../../ui/form.tsx";
import { Page } from "../../ui/page.tsx";

export const CATALOGUE = "/settings/event-types";

export const pretty = (value: unknown): string => (value == null ? "" : JSON.stringify(value, null, 2));

export function ocsfLabel({ class_uid, activity_id }: OcsfClass): string {
  return `${OCSF_CLASSES[class_uid]?.name} (${class_uid}), ${activityName(class_uid, activity_id)}`;
}

const OCSF_OPTIONS = Object.entries(OCSF_CLASSES).flatMap(([uid, { activities }]) =>
  [...activities.map((_, index) => index + 1), OTHER_ACTIVITY].map((activity_id): Option => {
    const ocsf = { class_uid: Number(uid), activity_id };
    return [JSON.stringify(ocsf), ocsfLabel(ocsf)];
  }),
);

const Editor: FC<{ entry?: EntryView }> = ({ entry }) => (
  <Page title={entry?.name ?? "New event type"} back={{ href: CATALOGUE, label: "Event types" }} narrow>
    <Card>
      <Form edits={entry !== undefined}>
        {!entry && <Input name="name" label="Type" hint="As it is published, such as order.paid." required />}
        <TextArea name="description" label="Description" value={entry?.description} rows={2} required />
        <TextArea
          name="example"
          label="Example"
          value={pretty(entry?.example)}
          hint="A payload as JSON, which a test can send."
          rows={6}
        />
        <TextArea
          name="schema"
          label="Schema"
          value={pretty(entry?.schema)}
          hint="A JSON Schema of the payload."
          rows={8}
        />
        <Checkbox name="enforce" label="Refuse payloads that don't fit the schema" checked={entry?.enforce} />
        <Select
          name="ocsf"
          label="OCSF class and activity"
          value={entry?.ocsf && JSON.stringify(entry.ocsf)}
          hint="How a SIEM files the events that are published from now on."
          options={[["", "None"], ...OCSF_OPTIONS]}
        />
        <Actions submit="Save" cancel={CATALOGUE} />
      </Form>
    </Card>
  </Page>
);

function jsonIn(fields: FormData, name: string): unknown {
  try {
    return parseExactly(textOf(fields, name) ?? "null");
  } catch {
    throw invalid(name, "is not valid JSON");
  }
}

async function save(visit: MemberVisit, name: string): Promise<Answer> {
  const body = {
    description: textOf(visit.form, "description"),
    enforce: visit.form.has("enforce"),
    ...Object.fromEntries(["example", "schema", "ocsf"].map((field) => [field, jsonIn(visit.form, field)])),
  };
  await putEntry(visit.app, visit.actor, parseEntry(name, JSON.stringify(body)));
  return redirect(visit, CATALOGUE, "Saved.");
}

async function create(visit: MemberVisit): Promise<Answer> {
  const name = textOf(visit.form, "name") ?? "";
  const entries = await catalogueOf(visit.app, visit.actor);
  if (entries.some((entry) => entry.name === name)) throw invalid("name", "is in the catalogue already");
  return save(visit, name);
}

/** The name is in the query, since it may hold slashes. */
const nameOf = (visit: MemberVisit): string => queryOf(visit).name ?? "";

async function entryOf(visit: MemberVisit): Promise<EntryView> {
  return viewOfEntry(entryNamed(await catalogueOf(visit.app, visit.actor), nameOf(visit)));
}

async function deleteView(visit: MemberVisit): Promise<Answer> {
  return (
    <DialogForm title={`Delete ${(await entryOf(visit)).name}?`} back={CATALOGUE} submit="Delete" danger>
      <p>Events of this type are still accepted and delivered, without this entry's schema and OCSF class.</p>
    </DialogForm>
  );
}

async function remove(visit: MemberVisit): Promise<Answer> {
  await deleteEntry(visit.app, visit.actor, nameOf(visit));
  return redirect(visit, CATALOGUE, "Deleted.");
}

export const eventTypeEditingRoutes: Route[] = [
  ...form(`${CATALOGUE}/new`, "admin", () => <Editor />, create),
  ...form(
    `${CATALOGUE}/edit`,
    "admin",
    async (visit) => <Editor entry={await entryOf(visit)} />,
    (visit) => save(visit, nameOf(visit)),
  ),
  ...form(`${CATALOGUE}/delete`, "admin", deleteView, remove),
];
