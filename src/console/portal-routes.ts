import { redirect } from "./http/redirect.ts";
import { page, type Route } from "./http/route.ts";
import { dismissRoutes } from "./pages/deliveries/dismiss.tsx";
import { deliveryListRoutes } from "./pages/deliveries/list.tsx";
import { recoverRoutes } from "./pages/deliveries/recover.tsx";
import { sweepRoutes } from "./pages/deliveries/sweeps.tsx";
import { traceRoutes } from "./pages/deliveries/trace.tsx";
import { backfillRoutes } from "./pages/destinations/backfill.tsx";
import { destinationControlRoutes } from "./pages/destinations/controls.tsx";
import { destinationDetailRoutes } from "./pages/destinations/detail.tsx";
import { destinationEditingRoutes } from "./pages/destinations/editing.tsx";
import { exampleRoutes } from "./pages/destinations/example.tsx";
import { destinationListRoutes } from "./pages/destinations/list.tsx";
import { portalCatalogueRoutes } from "./pages/event-types/catalogue.tsx";
import { searchRoutes } from "./pages/search.tsx";

/** The console's pages that the portal has too. There, `viewer` admits any session, and `admin` one that may manage. */
export const PORTAL_ROUTES: Route[] = [
  page("/", "viewer", (visit) => redirect(visit, "/destinations")),
  ...backfillRoutes,
  ...deliveryListRoutes,
  ...destinationControlRoutes,
  ...destinationDetailRoutes,
  ...destinationEditingRoutes,
  ...destinationListRoutes,
  ...dismissRoutes,
  ...exampleRoutes,
  ...portalCatalogueRoutes,
  ...recoverRoutes,
  ...searchRoutes,
  ...sweepRoutes,
  ...traceRoutes,
];
