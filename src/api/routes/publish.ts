import * as v from "valibot";
import { publish } from "../../ingest/http/group-commit.ts";
import { PublishBody, parsePublication } from "../../ingest/http/input.ts";
import { Id, type Route, route } from "../route.ts";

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
      const ids = await publish(app, actor, publication);
      return publication.isList ? { ids } : { id: ids[0] };
    },
  }),
];
