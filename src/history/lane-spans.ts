import { sql } from "drizzle-orm";
import { prepared } from "../db/statement.ts";
import { holds, type Span } from "../events/positions.ts";

/** What a lane number meant over a span of the log. A number is used again after its destination is removed. */
export type LaneSpan = Span & {
  workspace: number;
  lane: number;
  destination_id: string;
  rendering: string;
  rule: string | null;
};

/** In order of lane and position. */
export const readLaneSpans = prepared<{ workspaces: number[] }, LaneSpan>(sql`
  select workspace, lane, destination_id, rendering, rule, from_position::float8 as "from",
    coalesce(lead(from_position) over (partition by workspace, lane order by from_position),
      ${sql.raw(String(Number.MAX_SAFE_INTEGER))})::float8 as until
  from lane_settings where workspace = any(${sql.placeholder("workspaces")}::int[])
  order by workspace, lane, from_position`);

export function spanAt<Found extends LaneSpan>(spans: Found[], lane: number, position: number): Found | undefined {
  return spans.findLast((span) => span.lane === lane && holds(span, position));
}
