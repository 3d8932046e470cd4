import * as v from "valibot";
import { captures } from "../../db/tables/cell/fleet.ts";
import { listCaptures, NewCapture, startCapture, stopCapture } from "../../fleet/capture.ts";
import { PageQuery } from "../../platform/paging.ts";
import { Count, Id, listOf, type Route, route, Time } from "../route.ts";

export const Capture = v.object({ started_at: Time, ends_at: Time, frames_left: Count });
export const FrameHeader = v.object({ wire_id: Count, sequence: Count, slot: Count, frame_bytes: Count });

const CapturedFrame = v.object({
  id: Id,
  ...FrameHeader.entries,
  source: v.string(),
  result: v.picklist(captures.result.enumValues),
  event_id: v.pipe(v.nullable(Id), v.description("The first event of an accepted frame.")),
  received_at: Time,
  authenticated_at: Time,
  decoded_at: v.nullable(Time),
});

export const captureRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/devices/{id}/capture",
    access: "admin",
    summary: "Start to capture what the gateway does with a device's frames",
    body: NewCapture,
    response: Capture,
    handle: ({ app, actor, params, body }) => startCapture(app, actor, params.id, body),
  }),
  route({
    method: "DELETE",
    path: "/v1/devices/{id}/capture",
    access: "admin",
    summary: "Stop a capture",
    handle: ({ app, actor, params }) => stopCapture(app, actor, params.id),
  }),
  route({
    method: "GET",
    path: "/v1/devices/{id}/captures",
    access: "viewer",
    summary: "List a device's captured frames, newest first",
    query: PageQuery,
    response: listOf(CapturedFrame),
    handle: ({ app, actor, params, query }) => listCaptures(app, actor, params.id, query),
  }),
];
