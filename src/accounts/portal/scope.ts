import { eq, type SQL } from "drizzle-orm";
import type { App } from "../../app.ts";
import { type Destination, destinations } from "../../db/tables/cell/destinations.ts";
import { withPortalScope } from "../../history/portal-scope.ts";
import { inSnapshot, type Snapshot } from "../../history/snapshot.ts";
import type { Actor } from "../actor.ts";

// A portal session holds none of the members' roles, so it is refused wherever one is required. A function that admits
// it, by requiring `portal_view` or `portal_manage`, must read through one of these.

export function isPortal({ kind }: Pick<Actor, "kind">): boolean {
  return kind === "portal";
}

export function seesDestination(actor: Actor, destination: Pick<Destination, "portal">): boolean {
  return !isPortal(actor) || destination.portal;
}

/** `seesDestination` as a condition on the table. */
export function seenDestinations(actor: Actor): SQL | undefined {
  return isPortal(actor) ? eq(destinations.portal, true) : undefined;
}

export async function asSeenBy(actor: Actor, snapshot: Snapshot): Promise<Snapshot> {
  return isPortal(actor) ? withPortalScope(snapshot) : snapshot;
}

export function inSnapshotFor<Result>(
  app: App,
  actor: Actor,
  read: (snapshot: Snapshot) => Promise<Result>,
): Promise<Result> {
  return inSnapshot(app, actor.workspace_id, async (snapshot) => read(await asSeenBy(actor, snapshot)));
}
