import { sql } from "drizzle-orm";
import { prepared } from "../db/statement.ts";
import { TEST_TYPE } from "../events/event.ts";
import { holds, type Span } from "../events/positions.ts";
import { typeMatches } from "../events/routing.ts";

/** What a lane number meant over a span of the log. A number is used again after its destination is removed. */
export type LaneSpan = Span & {
  workspace: number;
  lane: number;
  destination_id: string;
  rendering: string;
  rule: string | null;
  /** What it subscribed to. The types are a JSON list. */
  event_types: string;
  device_id: string | null;
};

/** In order of lane and position. */
export const readLaneSpans = prepared<{ workspaces: number[] }, LaneSpan>(sql`
  select workspace, lane, destination_id, rendering, rule, event_types, device_id, from_position::float8 as "from",
    coalesce(lead(from_position) over (partition by workspace, lane order by from_position),
      ${sql.raw(String(Number.MAX_SAFE_INTEGER))})::float8 as until
  from lane_settings where workspace = any(${sql.placeholder("workspaces")}::int[])
  order by workspace, lane, from_position`);

export function spanAt<Found extends LaneSpan>(spans: Found[], lane: number, position: number): Found | undefined {
  return spans.findLast((span) => span.lane === lane && holds(span, position));
}

/** False if no event of this type and device can have been routed to the span. A test goes to any lane. */
export function mayHold(span: LaneSpan, { type, device_id }: { type?: string; device_id?: string }): boolean {
  if (device_id !== undefined && span.device_id !== null && span.device_id !== device_id) return false;
  return type === undefined || type === TEST_TYPE || typeMatches(JSON.parse(span.event_types), type);
}
