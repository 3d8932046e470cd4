import type { App } from "../app.ts";
import { READING_TYPE } from "../events/event.ts";
import { exclusionOf } from "../events/routing.ts";
import { count } from "../platform/words.ts";
import { isBehind } from "../queue/behind.ts";
import { roomForBehind } from "../queue/ceiling.ts";
import { expectedReadingsPerSecond, roundedRate } from "../queue/expected-rate.ts";
import { affectedBy, type Forecast, limitsFor } from "../queue/forecast.ts";
import { describeForecast } from "../queue/forecast-text.ts";
import { inWorkspace, type Lane, type Workspace } from "../queue/ledger.ts";
import { roomInReach } from "../queue/reach.ts";

/** A destination that would fall behind once the devices send as often as they are expected to. */
export type ImportWarning = Forecast & {
  code: "falling_behind";
  destination_id: string;
  destination_name: string;
  message: string;
};

/** How many readings a rule passes can't be known beforehand. */
function takesEveryReading({ destination }: Lane): boolean {
  return !destination.rule && !exclusionOf(destination, { type: READING_TYPE, device_id: null });
}

/** The readings a second that each lane would be left with. The workspace's rate is shared out evenly. */
function shortfalls(workspace: Workspace, expected: number): Map<Lane, number> {
  const requestsOf = ({ destination: { limits, batch } }: Lane): number =>
    Math.min(limits.rate_per_second, expected / batch.max_events);
  const lanes = [...workspace.lanes.values()].filter(takesEveryReading).sort((a, b) => requestsOf(a) - requestsOf(b));
  const short = new Map<Lane, number>();
  let unshared = workspace.rate_per_second;
  for (const [index, lane] of lanes.entries()) {
    const requests = Math.min(requestsOf(lane), unshared / (lanes.length - index));
    unshared -= requests;
    const leaving = requests * lane.destination.batch.max_events;
    if (roundedRate(leaving) < roundedRate(expected)) short.set(lane, expected - leaving);
  }
  return short;
}

/** `addedPerSecond` is what the file's expected intervals add to the fleet's. */
export async function importWarnings(app: App, workspaceId: string, addedPerSecond: number): Promise<ImportWarning[]> {
  const expected = addedPerSecond + (await expectedReadingsPerSecond(app, workspaceId));
  if (expected === 0) return [];
  const { workspace, nowMs } = await inWorkspace(app, workspaceId, ({ nowMs }, workspace) => ({ workspace, nowMs }));
  const short = shortfalls(workspace, expected);
  const { behind = [], healthy = [] } = Object.groupBy(workspace.lanes.values(), (lane) =>
    short.has(lane) || isBehind(lane, nowMs) ? "behind" : "healthy",
  );
  const totalGrowth = short.values().reduce((sum, growth) => sum + growth, 0);

  return [...short].map(([lane, growth]) => {
    const { destination } = lane;
    const inSharedRoom = roomForBehind(workspace, behind) / totalGrowth;
    const forecast: Forecast = {
      growth_per_second: roundedRate(growth),
      seconds_left: Math.floor(Math.min(inSharedRoom, roomInReach(lane, app.settings, nowMs) / growth)),
      affected_destinations: affectedBy(lane, healthy),
      suggested_limits: limitsFor(destination, expected),
    };
    const message =
      `With these devices, ${count(roundedRate(expected))} readings a second are expected, and the limits let ` +
      `${count(roundedRate(expected - growth))} leave for "${destination.name}". ${describeForecast(forecast)}`;
    return {
      code: "falling_behind",
      destination_id: destination.id,
      destination_name: destination.name,
      message,
      ...forecast,
    };
  });
}
