import type { Route } from "./route.ts";
import { apiKeyRoutes } from "./routes/api-keys.ts";
import { auditRoutes } from "./routes/audit.ts";
import { destinationRoutes } from "./routes/destinations.ts";
import { publishRoutes } from "./routes/publish.ts";
import { workspaceRoutes } from "./routes/workspaces.ts";

/** In the order of the API reference. */
export const ROUTES: Route[] = [
  ...destinationRoutes,
  ...publishRoutes,
  ...auditRoutes,
  ...apiKeyRoutes,
  ...workspaceRoutes,
];
