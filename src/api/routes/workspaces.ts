import * as v from "valibot";
import { operatorActor } from "../../accounts/actor.ts";
import { createApiKey, NewApiKey } from "../../accounts/api-keys.ts";
import {
  createWorkspace,
  deleteWorkspace,
  getWorkspace,
  listWorkspaces,
  NewWorkspace,
  updateWorkspace,
  updateWorkspaceSettings,
  WorkspaceChanges,
  WorkspaceSettings,
} from "../../accounts/workspaces.ts";
import { NameQuery } from "../../db/names.ts";
import { Count, Id, listOf, type Route, route, Time } from "../route.ts";
import { IssuedApiKey } from "./api-keys.ts";

const Workspace = v.object({
  id: Id,
  name: v.string(),
  import_credentials: v.boolean(),
  reading_retention_seconds: Count,
  limits: v.object({ concurrency: Count, rate_per_second: v.number(), max_pending: Count, outage_reserve: Count }),
  backlog: v.pipe(Count, v.description("Deliveries pending or delivering.")),
  reserved: v.pipe(Count, v.description("The part of the backlog that counts against the outage reserve.")),
  created_at: Time,
});

export const workspaceRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/workspace",
    access: "viewer",
    summary: "Read the key's own workspace",
    response: Workspace,
    handle: ({ app, actor }) => getWorkspace(app, actor),
  }),
  route({
    method: "PATCH",
    path: "/v1/workspace",
    access: "admin",
    summary: "Change the workspace's name, or how long it keeps readings",
    body: WorkspaceSettings,
    response: Workspace,
    handle: ({ app, actor, body }) => updateWorkspaceSettings(app, actor, body),
  }),
  route({
    method: "POST",
    path: "/v1/workspaces",
    access: "operator",
    summary: "Create a workspace",
    description: "Its first API key, an admin key, is shown this once.",
    body: NewWorkspace,
    status: 201,
    response: v.object({ ...Workspace.entries, api_key: v.string() }),
    handle: ({ app, actor, body }) => createWorkspace(app, actor, body),
  }),
  route({
    method: "GET",
    path: "/v1/workspaces",
    access: "operator",
    summary: "List all workspaces, in order of name",
    query: NameQuery,
    response: listOf(Workspace),
    handle: ({ app, query }) => listWorkspaces(app, query),
  }),
  route({
    method: "GET",
    path: "/v1/workspaces/{id}",
    access: "operator",
    summary: "Read a workspace",
    response: Workspace,
    handle: ({ app, actor, params }) => getWorkspace(app, operatorActor(actor, params.id)),
  }),
  route({
    method: "PATCH",
    path: "/v1/workspaces/{id}",
    access: "operator",
    summary: "Change a workspace's name, limits or right to import credentials",
    body: WorkspaceChanges,
    response: Workspace,
    handle: ({ app, actor, params, body }) => updateWorkspace(app, actor, params.id, body),
  }),
  route({
    method: "DELETE",
    path: "/v1/workspaces/{id}",
    access: "operator",
    summary: "Delete a workspace",
    description: "Its traffic and keys end at once, and its data is removed in the background.",
    handle: ({ app, actor, params }) => deleteWorkspace(app, operatorActor(actor, params.id)),
  }),
  route({
    method: "POST",
    path: "/v1/workspaces/{id}/api-keys",
    access: "operator",
    summary: "Create an API key for a workspace that has lost its own",
    body: NewApiKey,
    status: 201,
    response: IssuedApiKey,
    handle: ({ app, actor, params, body }) => createApiKey(app, operatorActor(actor, params.id), body),
  }),
];
