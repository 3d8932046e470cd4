import { and, eq, isNull } from "drizzle-orm";
import { lanes, workspaceState } from "../db/tables/cell/live.ts";
import type { Snapshot } from "../history/snapshot.ts";
import { notFound } from "../platform/errors.ts";
import type { LaneRow, WorkspaceRow } from "../queue/ledger.ts";
import { countRunning } from "./processes.ts";

/** A removed destination has no lane once its backlog has ended. */
export type LiveState = { workspace: WorkspaceRow; lanes: Map<string, LaneRow>; workers: number };

/** By destination ID. */
export async function readLanes({ db, workspaceId }: Snapshot): Promise<Map<string, LaneRow>> {
  const rows = await db.select().from(lanes).where(eq(lanes.workspace_id, workspaceId));
  return new Map(rows.map((lane) => [lane.destination_id, lane]));
}

export async function readLiveState(snapshot: Snapshot): Promise<LiveState> {
  const { db, workspaceId } = snapshot;
  const [[workspace], byDestination, workers] = await Promise.all([
    db
      .select()
      .from(workspaceState)
      .where(and(eq(workspaceState.workspace_id, workspaceId), isNull(workspaceState.deleted_at))),
    readLanes(snapshot),
    countRunning(snapshot, "worker"),
  ]);
  if (!workspace) throw notFound("workspace");
  return { workspace, lanes: byDestination, workers };
}
