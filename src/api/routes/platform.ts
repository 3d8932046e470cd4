import * as v from "valibot";
import {
  createPlatformKey,
  listPlatformKeys,
  NewPlatformKey,
  revokePlatformKey,
} from "../../accounts/platform-keys.ts";
import { NameQuery } from "../../db/names.ts";
import { PLATFORM_ROLES } from "../../db/tables/shared/platform.ts";
import { listOf, type Route, route } from "../route.ts";
import { ApiKey } from "./api-keys.ts";

const PlatformKey = v.object({ ...ApiKey.entries, role: v.picklist(PLATFORM_ROLES) });

export const platformRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/platform-keys",
    access: "operator",
    summary: "Create a platform key",
    description: "It acts in every workspace that has an external ID. The key is shown this once.",
    body: NewPlatformKey,
    status: 201,
    response: v.object({ ...PlatformKey.entries, key: v.string() }),
    handle: ({ app, actor, body }) => createPlatformKey(app, actor, body),
  }),
  route({
    method: "GET",
    path: "/v1/platform-keys",
    access: "operator",
    summary: "List platform keys, in order of name",
    query: NameQuery,
    response: listOf(PlatformKey),
    handle: ({ app, query }) => listPlatformKeys(app, query),
  }),
  route({
    method: "DELETE",
    path: "/v1/platform-keys/{id}",
    access: "operator",
    summary: "Revoke a platform key",
    handle: ({ app, actor, params }) => revokePlatformKey(app, actor, params.id),
  }),
];
