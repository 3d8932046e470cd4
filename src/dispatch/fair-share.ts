import { claimableMs } from "../deliveries/lane.ts";
import type { Lane, Ledger, Workspace } from "../deliveries/ledger.ts";
import { tokensWithinReach } from "./token-bucket.ts";

export type Share = {
  lane: Lane;
  kind: "test" | "probe" | "ordinary";
  eventsEach: number;
  wanted: number;
  granted: number;
};

/** Keeps one transaction, and so its locks, brief. */
const MAX_EVENTS_A_CLAIM = 4000;

/** Each lane in a round costs about as much as a request does, so a turn is worth several. */
const REQUESTS_A_TURN = 4;

/** Whoever was served longest ago has the oldest token. */
const byTurn = (a: { token_ms: number }, b: { token_ms: number }): number => a.token_ms - b.token_ms;

function shareOf(lane: Lane, nowMs: number): Share {
  const { limits, batch } = lane.destination;
  const room = Math.min(
    limits.concurrency - lane.leases.length,
    tokensWithinReach(lane.token_ms, limits.rate_per_second, nowMs),
  );
  if (lane.tests_waiting > 0)
    return { lane, kind: "test", eventsEach: 1, wanted: Math.min(room, lane.tests_waiting), granted: 0 };
  if (lane.breaker_until_ms !== null)
    return { lane, kind: "probe", eventsEach: 1, wanted: Math.min(room, 1), granted: 0 };
  const needed = Math.max(1, Math.ceil((lane.backlog - lane.leases.length) / batch.max_events));
  return { lane, kind: "ordinary", eventsEach: batch.max_events, wanted: Math.min(room, needed), granted: 0 };
}

/** Yields the requests that the workspace's limits allow, going round its lanes. */
function* turnsIn(workspace: Workspace, nowMs: number): Generator<{ share: Share; requests: number }, undefined> {
  const tokens = tokensWithinReach(workspace.token_ms, workspace.rate_per_second, nowMs);
  let room = Math.min(workspace.concurrency - workspace.in_flight, tokens);
  const ready = [...workspace.lanes.values()].filter((lane) => claimableMs(lane) <= nowMs);
  const line = ready.sort(byTurn).map((lane) => shareOf(lane, nowMs));
  const each = Math.max(1, Math.min(REQUESTS_A_TURN, Math.floor(room / line.length)));
  for (const share of line) {
    if (room <= 0) return;
    if (share.granted >= share.wanted) continue;
    const requests = Math.min(share.wanted - share.granted, room, each);
    room -= requests;
    yield { share, requests };
    line.push(share);
  }
}

/** Deals out the process's free requests: workspaces take turns, and so do the lanes within each. */
export function dealShares(ledger: Ledger, requests: number): Share[] {
  const line = [...ledger.workspaces.values()].sort(byTurn).map((workspace) => turnsIn(workspace, ledger.nowMs));
  const shares = new Set<Share>();
  let dealt = 0;
  let events = 0;
  for (const turns of line) {
    if (dealt >= requests || events >= MAX_EVENTS_A_CLAIM) break;
    const turn = turns.next().value;
    if (!turn) continue;
    const granted = Math.min(turn.requests, requests - dealt);
    turn.share.granted += granted;
    dealt += granted;
    events += Math.min(granted * turn.share.eventsEach, turn.share.lane.backlog);
    shares.add(turn.share);
    line.push(turns);
  }
  return [...shares];
}
