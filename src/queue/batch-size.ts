import type { Lane } from "./ledger.ts";

// A lane's `batch_size` is null while nothing is in doubt. A failed batch sets it, a split halves it, and successes
// double it until a request of the full size has got through.

export const MAX_BATCH_EVENTS = 500;

export function batchSizeOf({ batch_size, destination }: Lane): number {
  return Math.min(batch_size ?? Infinity, destination.batch.max_events);
}

export function halfOf(events: number): number {
  return Math.ceil(events / 2);
}

export function noteFailedBatch(lane: Lane, events: number, splits: boolean): void {
  lane.batch_size = Math.min(batchSizeOf(lane), splits ? halfOf(events) : Infinity);
}

/** To be called once the request's events have left the backlog. */
export function noteSuccessfulSize(lane: Lane, events: number): void {
  lane.success_size = events;
  const size = batchSizeOf(lane);
  // A request below the size proves nothing about it, unless the lane has no need of a larger one.
  if (lane.batch_size === null || (events < size && lane.backlog > events)) return;
  const { max_events } = lane.destination.batch;
  lane.batch_size = size < max_events ? Math.min(2 * size, max_events) : null;
}
