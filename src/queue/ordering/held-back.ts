import type { Destination } from "../../db/tables/cell/destinations.ts";
import { stoppageOf } from "../lane.ts";
import type { LaneRow } from "../ledger.ts";
import { isOrdered } from "./resources.ts";

/** Whether a running lane has rows waiting but nothing due, so that order and not its limits holds its backlog. */
export function waitsForOrder(lane: LaneRow & { destination: Destination }, nowMs: number): boolean {
  if (!isOrdered(lane) || stoppageOf(lane, nowMs) !== null) return false;
  return lane.rows_due_ms !== null && (lane.due_ms ?? Infinity) > nowMs;
}
