import type { Job } from "./jobs.ts";

const COLLECT_ABOVE_BYTES = 200_000_000;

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
