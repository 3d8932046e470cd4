import { type Arrival, readingCount } from "./arrival.ts";

export type WaitingLine = { hasRoom(): boolean; add(arrival: Arrival): void; drained(): Promise<void> };

const MAX_WAITING_READINGS = 10_000;
const MAX_GROUP_READINGS = 1000;

/**
 * Frames that arrive while one commit runs form the next, so an idle line adds no delay and a busy one commits
 * hundreds at once. `commit` resolves to how many of the group it has dealt with, and never rejects.
 */
export function createWaitingLine(commit: (group: Arrival[]) => Promise<number>): WaitingLine {
  const waiting: Arrival[] = [];
  let readings = 0;
  let running: Promise<void> | null = null;

  function nextGroup(): Arrival[] {
    const group: Arrival[] = [];
    let size = 0;
    for (const arrival of waiting) {
      if (size >= MAX_GROUP_READINGS) break;
      size += readingCount(arrival);
      group.push(arrival);
    }
    return group;
  }

  async function run(): Promise<void> {
    while (waiting.length > 0) {
      // Datagrams that the socket already holds join this group.
      await new Promise(setImmediate);
      for (const done of waiting.splice(0, await commit(nextGroup()))) readings -= readingCount(done);
    }
    running = null;
  }

  return {
    hasRoom: (): boolean => readings < MAX_WAITING_READINGS,
    add(arrival: Arrival): void {
      waiting.push(arrival);
      readings += readingCount(arrival);
      running ??= run();
    },
    drained: (): Promise<void> => running ?? Promise.resolve(),
  };
}
