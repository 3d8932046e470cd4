import { type Arrival, readingCount } from "./arrival.ts";

/** Frames that wait for a commit, in one line for each workspace. They stay until `remove` is called. */
export type WaitingRoom = {
  hasRoom(workspaceId: string): boolean;
  add(arrival: Arrival): void;
  has(workspaceId: string): boolean;
  /** As many of these workspaces as fill a group. A second commit at once is worth its cost only for a large one. */
  enoughOf(workspaceIds: string[], besideAnother: boolean): string[];
  /** The front of each line. */
  groupOf(workspaceIds: string[]): Arrival[];
  /** Takes away the start of a group. */
  remove(done: Arrival[]): void;
  /** Empties these lines, or all, and returns how many frames they held. */
  drop(workspaceIds?: string[]): number;
};

type Line = { arrivals: Arrival[]; readings: number };

/** Several keep this process and the database busy at the same time. */
export const COMMITS_AT_ONCE = 3;
const GROUP_READINGS = 1000;
/** The least that a workspace gets of a group, however many others wait. */
const TURN_READINGS = 250;
const CROWDED_READINGS = 6000;
/** In a crowded room only a workspace with a short line gets in, so a flood from one sheds its own frames. */
const SHORT_LINE_READINGS = 50;
const FULL_READINGS = 10_000;

const workspaceOf = (arrival: Arrival): string => arrival.sender.profile.workspace_id;

export function createWaitingRoom(): WaitingRoom {
  const lines = new Map<string, Line>();
  let readings = 0;

  function removeFront(workspaceId: string, frames: number): number {
    const line = lines.get(workspaceId);
    if (!line) return 0;
    const gone = line.arrivals.splice(0, frames);
    const count = gone.reduce((sum, arrival) => sum + readingCount(arrival), 0);
    line.readings -= count;
    readings -= count;
    if (line.arrivals.length === 0) lines.delete(workspaceId);
    return gone.length;
  }

  return {
    hasRoom: (workspaceId) =>
      readings < CROWDED_READINGS ||
      (readings < FULL_READINGS && (lines.get(workspaceId)?.readings ?? 0) < SHORT_LINE_READINGS),
    add(arrival: Arrival): void {
      const line = lines.get(workspaceOf(arrival));
      if (line) {
        line.arrivals.push(arrival);
        line.readings += readingCount(arrival);
      } else lines.set(workspaceOf(arrival), { arrivals: [arrival], readings: readingCount(arrival) });
      readings += readingCount(arrival);
    },
    has: (workspaceId) => lines.has(workspaceId),
    enoughOf(workspaceIds: string[], besideAnother: boolean): string[] {
      let size = 0;
      // A group that took every workspace would leave none for the other commits.
      const mostWorkspaces = lines.size / COMMITS_AT_ONCE;
      const last = workspaceIds.findIndex((id, index) => {
        size += Math.min(TURN_READINGS, lines.get(id)?.readings ?? 0);
        return size >= GROUP_READINGS || (size >= TURN_READINGS && index + 1 >= mostWorkspaces);
      });
      if (besideAnother && size < TURN_READINGS) return [];
      return last < 0 ? workspaceIds : workspaceIds.slice(0, last + 1);
    },
    groupOf(workspaceIds: string[]): Arrival[] {
      const share = Math.max(TURN_READINGS, GROUP_READINGS / workspaceIds.length);
      const group: Arrival[] = [];
      const chosen = workspaceIds.flatMap((id) => lines.get(id) ?? []);
      for (const line of chosen) {
        let size = 0;
        for (const arrival of line.arrivals) {
          if (size >= share) break;
          size += readingCount(arrival);
          group.push(arrival);
        }
      }
      return group;
    },
    remove(done: Arrival[]): void {
      for (const [workspaceId, front] of Map.groupBy(done, workspaceOf)) removeFront(workspaceId, front.length);
    },
    drop: (workspaceIds = [...lines.keys()]) => workspaceIds.reduce((sum, id) => sum + removeFront(id, Infinity), 0),
  };
}
