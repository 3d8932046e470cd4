import type { Job } from "./jobs.ts";

const COLLECT_ABOVE_BYTES = 200_000_000;
const COLLECT_EARLY_ABOVE_BYTES = 250_000_000;
const DROPPED_BETWEEN_CHECKS_BYTES = 4_000_000;

let droppedBytes = 0;

/** Says that this much of a request's body is now garbage. Large bodies pile it up faster than the job below runs. */
export function noteDroppedBytes(bytes: number): void {
  droppedBytes += bytes;
  if (droppedBytes < DROPPED_BETWEEN_CHECKS_BYTES) return;
  droppedBytes = 0;
  // In the next turn, when the caller no longer refers to it.
  setImmediate(() => process.memoryUsage.rss() > COLLECT_EARLY_ABOVE_BYTES && Bun.gc(true));
}

/** Left alone, the runtime lets garbage grow to several times the live heap on a machine with memory to spare. */
export function memoryJob(): Job {
  return {
    name: "memory",
    everyMs: 1500,
    async run(): Promise<boolean> {
      if (process.memoryUsage.rss() > COLLECT_ABOVE_BYTES) Bun.gc(true);
      return false;
    },
  };
}
