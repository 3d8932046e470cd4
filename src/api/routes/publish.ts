import * as v from "valibot";
import { publish } from "../../ingest/http/group-commit.ts";
import { PublishBody, parsePublication } from "../../ingest/http/input.ts";
import { publishAsPlatform, publishToMany } from "../../ingest/http/platform.ts";
import { PlatformPublishBody, parseAddressedEvents } from "../../ingest/http/platform-input.ts";
import { Count, Id, type Route, route } from "../route.ts";

const EventError = v.object({ code: v.string(), detail: v.string(), retry_after_seconds: v.optional(Count) });

export const publishRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/events",
    access: "publisher",
    rechecksRole: true,
    summary: "Publish one event, or up to 1,000",
    description: "All or nothing. A 202 means that the events and their deliveries are committed.",
    raw: "application/json",
    body: PublishBody,
    status: 202,
    response: v.union([v.object({ id: Id }), v.object({ ids: v.array(Id) })]),
    handle: async ({ app, actor, text }) => {
      const publication = parsePublication(text);
      const ids = await (actor.kind === "platform_key" ? publishAsPlatform : publish)(app, actor, publication);
      return publication.isList ? { ids } : { id: ids[0] };
    },
  }),
  route({
    method: "POST",
    path: "/v1/platform/events",
    access: "platform_publisher",
    summary: "Publish up to 1,000 events, to any number of workspaces",
    description: "Each workspace's share is all or nothing. An event whose result has an `id` is committed.",
    raw: "application/json",
    body: PlatformPublishBody,
    response: v.object({ results: v.array(v.union([v.object({ id: Id }), v.object({ error: EventError })])) }),
    handle: async ({ app, actor, text }) => ({ results: await publishToMany(app, actor, parseAddressedEvents(text)) }),
  }),
];
