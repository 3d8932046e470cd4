import { sql } from "drizzle-orm";
import { prepared } from "../db/statement.ts";
import { removeFromBacklog } from "./backlog.ts";
import { waitsInLog } from "./cursor.ts";
import { closedReason } from "./lane.ts";
import type { Lane, Ledger } from "./ledger.ts";

// A delivery that waits in the log has no row, so damage to its event's row or posting can make it vanish. The lane's
// backlog is the one independent record: it still counts the delivery when nothing is left to send.

const readAnyRow = prepared<{ destinationId: string }, object>(sql`
  select from queue where destination_id = ${sql.placeholder("destinationId")} order by due_ms limit 1`);

/** Costs no query. A closed lane's due times are not kept up, since it claims nothing. */
export function seemsToMissDeliveries(lane: Lane): boolean {
  if (lane.backlog === 0 || lane.leases.length > 0 || waitsInLog(lane)) return false;
  return (lane.rows_due_ms === null && lane.tests_waiting === 0) || closedReason(lane.destination) !== null;
}

/** Takes the deliveries that are nowhere to be found off the backlog, and reports them. */
export async function writeOffMissing({ app, tx, alerts }: Ledger, lane: Lane): Promise<void> {
  const { workspace, workspace_id, destination_id, backlog: count } = lane;
  const [rows] = await tx.send(readAnyRow({ destinationId: destination_id }));
  if (rows.length > 0) return;
  while (lane.backlog > 0) removeFromBacklog(lane);
  alerts.push({ kind: "deliveries_missing", workspace, about: lane, details: { count } });
  tx.afterCommit(() => {
    app.metrics.missingDeliveries.inc(count);
    app.log.error({ workspace_id, destination_id, count }, "queued deliveries are missing from the database");
  });
}
