import { and, eq, gte, inArray } from "drizzle-orm";
import { type KeptResponse, responses } from "../db/tables/cell/history.ts";
import type { Snapshot } from "../history/snapshot.ts";

/** By ID, those of these responses whose payloads have not expired, whether or not cleaning has reached them. */
export async function readResponses(snapshot: Snapshot, ids: string[]): Promise<Map<string | null, KeptResponse>> {
  if (ids.length === 0) return new Map();
  const { db, workspaceId, firstLiveId } = snapshot;
  const rows = await db
    .select()
    .from(responses)
    .where(and(eq(responses.workspace_id, workspaceId), inArray(responses.id, ids), gte(responses.id, firstLiveId)));
  return new Map(rows.map(({ id, content }) => [id, content]));
}
