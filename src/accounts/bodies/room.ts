/** One body's part of the room. Disposing gives it back. */
export type Holding = Disposable & {
  /** Counts bytes that have arrived. False if they don't fit, and then they are not counted. */
  add(bytes: number): boolean;
};

export type Room = {
  /** Null if the owner has no room for a body of this announced size. A body of unknown size announces 0. */
  enter(owner: string, announcedBytes: number): Holding | null;
};

/** `claimed` counts each body at its announced size until more than that has arrived. */
type Usage = { bodies: number; arrived: number; claimed: number };

/**
 * Shares memory for request bodies among owners. Each may have half of what the others leave, so some is always left
 * for a newcomer. An announced size counts only against its owner: a slow sender costs others just what it has sent.
 */
export function createRoom(totalBytes: number): Room {
  const usages = new Map<string, Usage>();
  let arrivedInAll = 0;
  const shareOf = (usage: Usage): number => (totalBytes - (arrivedInAll - usage.arrived)) / 2;

  return {
    enter(owner: string, announcedBytes: number): Holding | null {
      const usage = usages.get(owner) ?? { bodies: 0, arrived: 0, claimed: 0 };
      if (usage.claimed + announcedBytes > shareOf(usage)) return null;
      usages.set(owner, usage);
      usage.bodies += 1;
      usage.claimed += announcedBytes;
      let arrived = 0;
      let claimed = announcedBytes;
      return {
        add(bytes: number): boolean {
          if (usage.arrived + bytes > shareOf(usage)) return false;
          arrived += bytes;
          usage.arrived += bytes;
          arrivedInAll += bytes;
          usage.claimed += Math.max(0, arrived - claimed);
          claimed = Math.max(claimed, arrived);
          return true;
        },
        [Symbol.dispose](): void {
          arrivedInAll -= arrived;
          usage.arrived -= arrived;
          usage.claimed -= claimed;
          usage.bodies -= 1;
          if (usage.bodies === 0) usages.delete(owner);
        },
      };
    },
  };
}
