import * as v from "valibot";
import { PageQuery } from "../../platform/paging.ts";
import { ErasureInput, getErasure, listErasures, startErasure } from "../../recovery/erasure/erasures.ts";
import { Count, Id, listOf, type Route, route, Time } from "../route.ts";

const Erasure = v.object({
  id: Id,
  status: v.pipe(v.picklist(["running", "completed"]), v.description("`completed`: no table holds the values.")),
  resource_type: v.pipe(v.nullable(v.string()), v.description("The resource's ID is erased with the rest.")),
  events: v.pipe(Count, v.description("Events that it erased, leaving out those that were erased already.")),
  kept_readings: v.pipe(Count, v.description("Readings that were kept beyond their events.")),
  deliveries_ended: v.pipe(Count, v.description("Waiting deliveries that failed as `payload_erased`.")),
  not_found: v.pipe(v.array(Id), v.description("Those of `event_ids` of which the workspace holds nothing.")),
  actor: v.string(),
  created_at: Time,
  finished_at: v.nullable(Time),
});

export const erasureRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/erasures",
    access: "admin",
    summary: "Erase the content of some events, or of all about a resource",
    description: "It can't be undone. The events' IDs, types, times, deliveries and attempts stay as evidence.",
    body: ErasureInput,
    status: 202,
    response: Erasure,
    handle: ({ app, actor, body }) => startErasure(app, actor, body),
  }),
  route({
    method: "GET",
    path: "/v1/erasures",
    access: "viewer",
    summary: "List erasures, newest first",
    query: PageQuery,
    response: listOf(Erasure),
    handle: ({ app, actor, query }) => listErasures(app, actor, query),
  }),
  route({
    method: "GET",
    path: "/v1/erasures/{id}",
    access: "viewer",
    summary: "Read an erasure's progress",
    response: Erasure,
    handle: ({ app, actor, params }) => getErasure(app, actor, params.id),
  }),
];
