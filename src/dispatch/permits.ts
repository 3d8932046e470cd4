import { type ByPace, capLeft, type Pace, roomUnder, useRoom } from "./pace.ts";

/** Whose permits these are. */
export type Holder = { workspaceId: string; pace: Pace };

/** A workspace that the cap on slower lanes has turned away. `servedMs` is about when it last started a request. */
export type Waiter = Holder & { servedMs: number };

/** The requests that this process may have in flight. */
export type Permits = {
  /** How many permits are neither taken nor kept. */
  free(): number;
  room(): ByPace;
  take(holder: Holder, count: number): void;
  giveBack(holder: Holder, count: number): void;
  /** Keeps a permit for a workspace that has waited. Otherwise it would go to whichever round reached it first. */
  keepFor(workspaceId: string): void;
  wait(waiter: Waiter): void;
  /** Keeps the free room under the caps for the waiters that hold the fewest permits. Returns their workspaces. */
  offerToWaiters(): Set<string>;
  /** Call it when these workspaces' round begins: frees what was kept for them, and removes them from the waiters. */
  stopKeeping(workspaceIds: string[]): void;
  /** From now on no permit is free. */
  close(): void;
};

export function createPermits(total: number, anyQuick: () => boolean): Permits {
  const taken: ByPace = { quick: 0, middling: 0, slow: 0 };
  /** By workspace, the permits of its lanes that are not quick. */
  const heldLong = new Map<string, number>();
  const kept = new Set<string>();
  const waiters = new Map<string, Waiter & { offered: number }>();
  let closed = false;

  function take({ workspaceId, pace }: Holder, count: number): void {
    taken[pace] += count;
    if (pace === "quick") return;
    const held = (heldLong.get(workspaceId) ?? 0) + count;
    if (held > 0) heldLong.set(workspaceId, held);
    else heldLong.delete(workspaceId);
  }

  const free = (): number => (closed ? 0 : total - taken.quick - taken.middling - taken.slow - kept.size);

  function room(): ByPace {
    const left = roomUnder(total, taken, anyQuick());
    for (const { pace, offered } of waiters.values()) useRoom(left, pace, offered);
    // An offer is room under a cap only. The permit itself stays free for a quick lane meanwhile.
    left.quick = free();
    return left;
  }

  function neediestWithin(left: ByPace): (Waiter & { offered: number }) | undefined {
    let neediest: ReturnType<typeof neediestWithin>;
    let least = Infinity;
    for (const waiter of waiters.values()) {
      if (capLeft(left, waiter.pace) <= 0) continue;
      const held = (heldLong.get(waiter.workspaceId) ?? 0) + waiter.offered;
      if (held < least || (held === least && waiter.servedMs < (neediest?.servedMs ?? Infinity))) {
        neediest = waiter;
        least = held;
      }
    }
    return neediest;
  }

  return {
    free,
    room,
    take,
    giveBack: (holder, count) => take(holder, -count),
    keepFor: (workspaceId) => void kept.add(workspaceId),
    wait(waiter) {
      if (!waiters.has(waiter.workspaceId)) waiters.set(waiter.workspaceId, { ...waiter, offered: 0 });
    },
    offerToWaiters() {
      const chosen = new Set<string>();
      const left = room();
      for (let waiter = neediestWithin(left); waiter && !closed; waiter = neediestWithin(left)) {
        waiter.offered += 1;
        useRoom(left, waiter.pace, 1);
        chosen.add(waiter.workspaceId);
      }
      return chosen;
    },
    stopKeeping(workspaceIds) {
      for (const id of workspaceIds) {
        kept.delete(id);
        waiters.delete(id);
      }
    },
    close() {
      closed = true;
    },
  };
}
