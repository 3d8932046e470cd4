import { and, eq, isNull } from "drizzle-orm";
import { lanes, workspaceState } from "../db/tables/live.ts";
import type { LaneRow, WorkspaceRow } from "../deliveries/ledger.ts";
import type { Snapshot } from "../deliveries/snapshot.ts";
import { notFound } from "../platform/errors.ts";
import { countRunning } from "./processes.ts";

/** A removed destination has no lane once its backlog has ended. */
export type LiveState = { workspace: WorkspaceRow; lanes: Map<string, LaneRow>; workers: number };

export async function readLiveState(snapshot: Snapshot): Promise<LiveState> {
  const { db, workspaceId } = snapshot;
  const [[workspace], rows, workers] = await Promise.all([
    db
      .select()
      .from(workspaceState)
      .where(and(eq(workspaceState.workspace_id, workspaceId), isNull(workspaceState.deleted_at))),
    db.select().from(lanes).where(eq(lanes.workspace_id, workspaceId)),
    countRunning(snapshot, "worker"),
  ]);
  if (!workspace) throw notFound("workspace");
  return { workspace, lanes: new Map(rows.map((lane) => [lane.destination_id, lane])), workers };
}
