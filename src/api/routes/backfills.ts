import * as v from "valibot";
import {
  BackfillInput,
  BackfillQuery,
  BackfillRange,
  getBackfill,
  listBackfills,
  previewBackfill,
  startBackfill,
  stopBackfill,
} from "../../recovery/backfill/backfills.ts";
import { Count, Id, listOf, type Route, route, Time } from "../route.ts";

const Backfill = v.object({
  id: Id,
  destination_id: Id,
  status: v.pipe(v.picklist(["running", "completed", "stopped"]), v.description("`completed`: all is queued.")),
  from: Time,
  to: Time,
  total: v.pipe(v.nullable(Count), v.description("Null until the end if there were too many to count beforehand.")),
  queued: Count,
  reached: v.pipe(v.nullable(Time), v.description("The time of acceptance up to which it has come.")),
  waiting_for_room: v.pipe(v.boolean(), v.description("The destination is stopped or has enough to send.")),
  actor: v.string(),
  created_at: Time,
  finished_at: v.nullable(Time),
});

const BackfillPreview = v.object({
  total: v.pipe(Count, v.description("The events that would be sent.")),
  total_capped: v.pipe(v.boolean(), v.description("The range has too many events to read, so there may be more.")),
  with_delivery: v.pipe(Count, v.description("Events that are left out because they have a delivery, in any state.")),
  retained_from: v.pipe(Time, v.description("Earlier payloads have expired.")),
});

export const backfillRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/destinations/{id}/backfill/preview",
    access: "admin",
    summary: "Count what a backfill would send",
    body: BackfillRange,
    response: BackfillPreview,
    handle: ({ app, actor, params, body }) => previewBackfill(app, actor, params.id, body),
  }),
  route({
    method: "POST",
    path: "/v1/destinations/{id}/backfill",
    access: "admin",
    summary: "Send a destination the retained events that it has missed, in the background",
    description: "It takes the events that the destination matches now and has no delivery of. They keep their IDs.",
    body: BackfillInput,
    status: 202,
    response: Backfill,
    handle: ({ app, actor, params, body }) => startBackfill(app, actor, params.id, body),
  }),
  route({
    method: "GET",
    path: "/v1/backfills",
    access: "viewer",
    summary: "List backfills, newest first",
    query: BackfillQuery,
    response: listOf(Backfill),
    handle: ({ app, actor, query }) => listBackfills(app, actor, query),
  }),
  route({
    method: "GET",
    path: "/v1/backfills/{id}",
    access: "viewer",
    summary: "Read a backfill's progress",
    response: Backfill,
    handle: ({ app, actor, params }) => getBackfill(app, actor, params.id),
  }),
  route({
    method: "POST",
    path: "/v1/backfills/{id}/stop",
    access: "admin",
    summary: "Stop a backfill",
    description: "What it has queued stays queued.",
    response: Backfill,
    handle: ({ app, actor, params }) => stopBackfill(app, actor, params.id),
  }),
];
