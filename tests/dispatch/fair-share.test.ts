import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { dealShares } from "../../src/dispatch/fair-share.ts";
import { noteQuickLanes } from "../../src/dispatch/pace.ts";
import { createPermits } from "../../src/dispatch/permits.ts";
import { nextRoundMs } from "../../src/queue/lane.ts";

const NOW_MS = 1_000_000;
const [QUICK, UNTRIED, SLOW] = [5, null, 7000].map((request_ms) => ({ request_ms }));
const times = (count, value) => Array(count).fill(value);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function laneOf(workspace_id, { held = 0, heldMs = 0, concurrency = 1, backlog = 1000, ...state }) {
  return {
    workspace_id,
    destination: { enabled: true, limits: { concurrency, rate_per_second: 100_000 }, batch: { max_events: 1 } },
    leases: times(held, { started_ms: NOW_MS - heldMs }),
    backlog,
    due_ms: backlog > held ? 1 : null,
    token_ms: 0,
    tests_waiting: 0,
    breaker_until_ms: null,
    batch_limit: null,
    ...state,
  };
}

/** Deals to workspaces given as `{lanes, concurrency}`. `granted` has a list for each, with a number for each lane. */
function deal(specs, total = 256) {
  const workspaces = specs.map(({ lanes: laneSpecs, concurrency = 8, token_ms = 0 }, number) => {
    const lanes = laneSpecs.map((spec) => laneOf(`w${number}`, spec));
    const in_flight = sum(lanes.map((lane) => lane.leases.length));
    const limits = { concurrency, rate_per_second: 100_000 };
    return { ...limits, token_ms, in_flight, openDestinations: lanes.length, lanes: new Map(lanes.entries()) };
  });
  const ledger = { nowMs: NOW_MS, workspaces: new Map(workspaces.entries()) };
  const withQuickLanes = new Set();
  noteQuickLanes(ledger, withQuickLanes);
  const room = createPermits(total, () => withQuickLanes.size > 0).room();
  const { grants, waiters } = dealShares(ledger, room, withQuickLanes);
  const grantedTo = (lane) => grants.find(({ share }) => share.lane === lane)?.share.granted ?? 0;
  return { granted: workspaces.map(({ lanes }) => [...lanes.values()].map(grantedTo)), waiters, workspaces };
}

describe("within a workspace", () => {
  const IDLE = { ...QUICK, backlog: 0 };
  const WIDE = { concurrency: 8 };

  test.each([
    ["slow lanes leave a quarter", [...times(8, SLOW), IDLE], 6],
    ["untried lanes leave an eighth", [...times(8, UNTRIED), IDLE], 7],
    ["nothing is kept for quick lanes while there are none", times(9, UNTRIED), 8],
    ["quick lanes take all", [...times(8, QUICK), IDLE], 8],
    ["a lone slow destination takes all", [{ ...SLOW, ...WIDE }], 8],
    ["a slow destination leaves one for its one neighbour", [{ ...SLOW, ...WIDE }, IDLE], 7],
    ["a lane that has begun to hang is slow", [{ ...QUICK, ...WIDE, held: 1, heldMs: 1000 }, IDLE, IDLE], 5],
    ["busy quick lanes don't shut out a slow one", [{ ...QUICK, concurrency: 7, held: 7 }, SLOW], 1],
  ])("%s", (_, lanes, total) => {
    expect(sum(deal([{ lanes }]).granted[0])).toBe(total);
  });

  test("whoever holds least goes first, and among those whoever was served longest ago", () => {
    const lanes = [{ held: 5 }, { held: 1 }, {}].map((lane) => ({ ...QUICK, ...WIDE, ...lane }));
    expect(deal([{ lanes, concurrency: 9 }]).granted).toEqual([[0, 1, 2]]);
    const level = [30, 10, 20].map((token_ms) => ({ ...QUICK, token_ms }));
    expect(deal([{ lanes: level, concurrency: 1 }]).granted).toEqual([[0, 1, 0]]);
  });

  test("lanes that wait under the cap don't wake the dispatcher", () => {
    const { workspaces, waiters } = deal([{ lanes: [...times(6, { ...SLOW, held: 1 }), SLOW, SLOW] }]);
    expect(nextRoundMs(workspaces[0], NOW_MS)).toBe(Infinity);
    expect(waiters).toBeEmpty();
  });
});

describe("within a process", () => {
  test("64 workspaces of eight slow lanes share three quarters evenly, and a quick lane still goes", () => {
    const { granted, waiters } = deal([...times(64, { lanes: times(8, SLOW) }), { lanes: [QUICK] }]);
    expect(granted.map(sum)).toEqual([...times(64, 3), 1]);
    expect(waiters).toHaveLength(64);
  });

  test("room that comes free is kept for the waiters that hold least, until their round", () => {
    const permits = createPermits(8, () => true);
    const [rich, poor, poorer] = ["rich", "poor", "poorer"].map((workspaceId) => ({ workspaceId, pace: "slow" }));
    permits.take(rich, 6);
    for (const [servedMs, holder] of [rich, poorer, poor].entries()) permits.wait({ ...holder, servedMs });
    expect([...permits.offerToWaiters()]).toEqual([]);
    permits.giveBack(rich, 3);
    expect([...permits.offerToWaiters()]).toEqual(["poorer", "poor"]);
    expect(permits.room()).toMatchObject({ quick: 5, slow: 0 });
    permits.stopKeeping(["poorer"]);
    expect(permits.room().slow).toBe(2);
  });

  test("no limit is ever passed, and a quick lane is refused only when one is reached", () => {
    const concurrency = fc.integer({ min: 1, max: 20 });
    const lane = fc.record({ request_ms: fc.constantFrom(5, null, 500, 7000), concurrency });
    const specs = fc.array(fc.record({ concurrency, lanes: fc.array(lane, { maxLength: 9 }) }), { maxLength: 6 });
    const holds = (workspaces, total) => {
      const { granted } = deal(workspaces, total);
      const free = total - sum(granted.flat());
      expect(free).toBeGreaterThanOrEqual(0);
      for (const [w, { concurrency, lanes }] of workspaces.entries()) {
        const left = concurrency - sum(granted[w]);
        expect(left).toBeGreaterThanOrEqual(0);
        for (const [l, { request_ms, concurrency }] of lanes.entries()) {
          expect(granted[w][l]).toBeLessThanOrEqual(concurrency);
          if (request_ms === 5 && free > 0 && left > 0) expect(granted[w][l]).toBe(concurrency);
        }
      }
    };
    fc.assert(fc.property(specs, fc.integer({ min: 1, max: 60 }), holds), { seed: 11 });
  });
});
