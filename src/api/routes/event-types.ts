import * as v from "valibot";
import {
  catalogueOf,
  deleteEntry,
  EntryQuery,
  entryNamed,
  pageOfEntries,
  putEntry,
  viewOfEntry,
} from "../../catalogue/entries.ts";
import { EntryBody, Ocsf, parseEntry } from "../../catalogue/input.ts";
import { deletePlatformEntry, putPlatformEntry } from "../../catalogue/platform-entries.ts";
import { text } from "../../platform/input.ts";
import { readCatalogue } from "../../queue/catalogue.ts";
import { listOf, type Route, route, Time } from "../route.ts";

const EventTypeEntry = v.object({
  name: v.string(),
  scope: v.pipe(v.picklist(["workspace", "platform"]), v.description("The platform's entries are in every workspace.")),
  description: v.string(),
  schema: v.unknown(),
  example: v.unknown(),
  enforce: v.boolean(),
  ocsf: v.nullable(Ocsf),
  updated_at: Time,
});

const params = { name: v.pipe(text(200), v.description("The event type, with `/` and `#` percent-encoded.")) };

export const eventTypeRoutes: Route[] = [
  route({
    method: "PUT",
    path: "/v1/event-types/{name}",
    access: "admin",
    summary: "Describe an event type",
    description:
      "Creates the entry, or replaces all of it. With a platform key and no workspace header it is for all workspaces, except those with an entry of that name.",
    params,
    raw: "application/json",
    body: EntryBody,
    maxBodyBytes: 256 * 1024,
    response: EventTypeEntry,
    handle: async ({ app, actor, params, text }) =>
      viewOfEntry(await putEntry(app, actor, parseEntry(params.name, text))),
    withoutWorkspace: async ({ app, actor, params, text }) =>
      viewOfEntry(await putPlatformEntry(app, actor, parseEntry(params.name, text))),
  }),
  route({
    method: "GET",
    path: "/v1/event-types",
    access: "viewer",
    summary: "List event types, in order of name",
    query: EntryQuery,
    response: listOf(EventTypeEntry),
    handle: async ({ app, actor, query }) => pageOfEntries(await catalogueOf(app, actor), query),
    withoutWorkspace: async ({ app, query }) => pageOfEntries(await readCatalogue(app.db, null), query),
  }),
  route({
    method: "GET",
    path: "/v1/event-types/{name}",
    access: "viewer",
    summary: "Read an event type",
    params,
    response: EventTypeEntry,
    handle: async ({ app, actor, params }) => viewOfEntry(entryNamed(await catalogueOf(app, actor), params.name)),
    withoutWorkspace: async ({ app, params }) =>
      viewOfEntry(entryNamed(await readCatalogue(app.db, null), params.name)),
  }),
  route({
    method: "DELETE",
    path: "/v1/event-types/{name}",
    access: "admin",
    summary: "Take an event type out of the catalogue",
    description: "Events of this type are still accepted and delivered.",
    params,
    handle: ({ app, actor, params }) => deleteEntry(app, actor, params.name),
    withoutWorkspace: ({ app, actor, params }) => deletePlatformEntry(app, actor, params.name),
  }),
];
