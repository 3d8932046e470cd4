import { eq, getTableColumns, inArray } from "drizzle-orm";
import { perApp } from "../app.ts";
import { destinations } from "../db/tables/cell/destinations.ts";
import { lanes } from "../db/tables/cell/live.ts";
import { readLaneSpans } from "../history/lane-spans.ts";
import { closedReason } from "./lane.ts";
import type { Lane, Ledger, Workspace } from "./ledger.ts";

type Known = { version: string; byId: Map<string, Pick<Lane, "destination" | "spans">>; open: number };

/** By workspace ID. */
const knownDestinations = perApp(() => new Map<string, Known>());

/** Reads the settings of those workspaces whose `routing_version` this process has not seen. */
export async function currentDestinations({ app, tx }: Ledger, workspaces: Workspace[]): Promise<Map<string, Known>> {
  const cache = knownDestinations(app);
  const old = workspaces.filter((each) => cache.get(each.workspace_id)?.version !== each.routing_version);
  if (old.length === 0) return cache;

  const ids = old.map((workspace) => workspace.workspace_id);
  const [[spans], rows] = await Promise.all([
    tx.send(readLaneSpans({ workspaces: old.map((workspace) => workspace.number) })),
    tx
      .select(getTableColumns(destinations))
      .from(lanes)
      .innerJoin(destinations, eq(destinations.id, lanes.destination_id))
      .where(inArray(lanes.workspace_id, ids)),
  ]);
  const spansOf = Map.groupBy(spans, (span) => span.destination_id);
  for (const workspace of old) {
    cache.set(workspace.workspace_id, { version: workspace.routing_version, byId: new Map(), open: 0 });
  }
  for (const destination of rows) {
    const known = cache.get(destination.workspace_id) as Known;
    known.byId.set(destination.id, { destination, spans: spansOf.get(destination.id) ?? [] });
    if (!closedReason(destination)) known.open += 1;
  }
  return cache;
}
