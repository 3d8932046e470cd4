/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { OpenPortalSession } from "../../accounts/portal/sessions.ts";
import { useVisit } from "./context.ts";
import { Brand } from "./document.tsx";
import { Nav, type Place, SearchBox } from "./sidebar.tsx";
import { Time } from "./time.tsx";

const PLACES: Place[] = [
  ["/destinations", "Destinations", "destination"],
  ["/deliveries", "Delivery", "delivery"],
  ["/event-types", "Event types", "code"],
];

export const PortalSidebar: FC<{ session: OpenPortalSession }> = ({ session: { actor, expires_at } }) => (
  <header class="side">
    <Brand />
    <p class="visitor">
      <span title={actor.label}>{actor.label}</span>
      {actor.role === "portal_view" && <small>View only</small>}
    </p>
    <SearchBox />
    <Nav places={PLACES} />
    <div class="side-foot">
      <span>
        Open until <Time at={expires_at} />
      </span>
      <span>Times in {useVisit().zone}</span>
    </div>
  </header>
);
