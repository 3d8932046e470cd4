import { and, eq, type SQL, sql } from "drizzle-orm";
import { destinations } from "../db/tables/cell/destinations.ts";
import { TEST_TYPE } from "../events/event.ts";
import { DEVICE_TYPES } from "../events/event-type.ts";
import { portalTakes } from "../events/routing.ts";
import type { Snapshot } from "./snapshot.ts";

/** The same snapshot, in which look-ups and searches find only the deliveries that the portal may see. */
export async function withPortalScope(snapshot: Snapshot): Promise<Snapshot> {
  const rows = await snapshot.db
    .select({ id: destinations.id, listed: destinations.listed_device_types })
    .from(destinations)
    .where(and(eq(destinations.workspace_id, snapshot.workspaceId), eq(destinations.portal, true)));
  return { ...snapshot, portal: { destinationIds: rows.map(({ id }) => id), deviceTypes: rows[0]?.listed ?? [] } };
}

export function showsDestination({ portal }: Snapshot, id: string): boolean {
  return !portal || portal.destinationIds.includes(id);
}

/** The type counts too, since a destination may have had other events before it was given to the portal. */
export function showsDelivery(snapshot: Snapshot, delivery: { destination_id: string; event_type: string }): boolean {
  const { portal } = snapshot;
  const { destination_id, event_type } = delivery;
  const showsType = !portal || event_type === TEST_TYPE || portalTakes(portal.deviceTypes, event_type);
  return showsType && showsDestination(snapshot, destination_id);
}

/** `showsDelivery` for a row `d` of `deliveries`. */
export function shownRows({ destinationIds, deviceTypes }: NonNullable<Snapshot["portal"]>): SQL {
  const unlisted = DEVICE_TYPES.filter((type) => !deviceTypes.includes(type));
  return sql`d.destination_id = any(${sql.param(destinationIds)}::uuid[])
    and d.event_type <> all(${sql.param(unlisted)}::text[])
    and (d.event_type = ${TEST_TYPE} or not starts_with(d.event_type, 'waybill.'))`;
}
