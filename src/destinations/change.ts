import { eq } from "drizzle-orm";
import type { PgUpdateSetSource } from "drizzle-orm/pg-core";
import type { Actor } from "../accounts/actor.ts";
import { type Authorized, authorizedTransaction } from "../accounts/authorized-transaction.ts";
import { seesDestination } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import { found, notFound } from "../platform/errors.ts";
import { destinationChanged } from "../queue/lane-settings.ts";
import { type Lane, laneOf } from "../queue/ledger.ts";

export type Changing = Authorized & {
  lane: Lane;
  /** Writes the destination's row, after which `lane.destination` is the new one. */
  save(columns: PgUpdateSetSource<typeof destinations>): Promise<void>;
  /** Audits `destination.<verb>`. */
  record(verb: string, details?: Record<string, unknown>): void;
};

/** An admin's or the portal's action on one destination, under the workspace's lock. */
export function changeDestination<Result>(
  app: App,
  actor: Actor,
  id: string,
  work: (changing: Changing) => Promise<Result> | Result,
): Promise<Result> {
  return authorizedTransaction(app, actor, "portal_manage", (authorized) => {
    const { ledger, workspace, tx, audit } = authorized;
    const lane = laneOf(workspace, id);
    if (lane.destination.removed_at || !seesDestination(actor, lane.destination)) throw notFound("destination");
    return work({
      ...authorized,
      lane,
      async save(columns) {
        const saved = await tx.update(destinations).set(columns).where(eq(destinations.id, id)).returning();
        await destinationChanged(ledger, workspace, found(saved, "destination"));
      },
      record(verb, details) {
        audit(`destination.${verb}`, { type: "destination", id }, { name: lane.destination.name, ...details });
      },
    });
  });
}
