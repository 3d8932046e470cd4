import type { Snapshot } from "../history/snapshot.ts";
import { fitsUnderCeiling } from "../queue/ceiling.ts";
import {
  OBSTACLES,
  type ObstacleCode,
  obstaclesTo,
  type RecoveryAction,
  readStandings,
  type Standing,
} from "../queue/eligibility.ts";
import { laneOf, type Workspace } from "../queue/ledger.ts";
import { excludedByRule } from "../queue/reconsider.ts";
import type { Override } from "./override.ts";

export type Obstacle = { delivery_id: string; code: ObstacleCode; message: string };

/** `excluded` are eligible, but their destination's rule keeps them from being sent. */
export type Assessment = { eligible: Standing[]; excluded: Set<string>; obstacles: Obstacle[] };

function obstacle(delivery_id: string, code: ObstacleCode): Obstacle {
  return { delivery_id, code, message: OBSTACLES[code] };
}

export function fits(workspace: Workspace, standings: Standing[], nowMs: number, share = 1): boolean {
  const lanes = standings.map(({ destination_id }) => laneOf(workspace, destination_id));
  return fitsUnderCeiling(workspace, lanes, nowMs, share);
}

/** What a request would do. The preview and the request itself both ask here, under the lock. */
export async function assess(
  snapshot: Snapshot,
  workspace: Workspace,
  action: RecoveryAction,
  ids: string[],
  override: Override,
): Promise<Assessment> {
  const found = new Map((await readStandings(snapshot, ids)).map((standing) => [standing.id, standing]));
  const eligible: Standing[] = [];
  const obstacles: Obstacle[] = [];
  for (const id of ids) {
    const standing = found.get(id);
    const codes: ObstacleCode[] = standing
      ? obstaclesTo(action, standing).filter((code) => !(override && code === "cycle_limit"))
      : ["not_found"];
    if (standing && codes.length === 0) eligible.push(standing);
    obstacles.push(...codes.map((code) => obstacle(id, code)));
  }
  if (action === "cancel") return { eligible, excluded: new Set(), obstacles };

  const excluded = await excludedByRule(snapshot, eligible);
  const toSend = eligible.filter(({ id }) => !excluded.has(id));
  if (!fits(workspace, toSend, snapshot.nowMs)) obstacles.push(...toSend.map(({ id }) => obstacle(id, "ceiling")));
  return { eligible, excluded, obstacles };
}
