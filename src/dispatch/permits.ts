/** The requests that this process may have in flight. */
export type Permits = {
  /** Those that are neither taken nor kept. */
  free(): number;
  take(count: number): void;
  giveBack(count: number): void;
  /** Keeps one for a workspace that has waited. Otherwise a permit would go to whichever round reached it first. */
  keepFor(workspaceId: string): void;
  stopKeeping(workspaceIds: string[]): void;
  /** Leaves none free from now on. */
  close(): void;
};

export function createPermits(total: number): Permits {
  const kept = new Set<string>();
  let taken = 0;
  let closed = false;

  return {
    free: (): number => (closed ? 0 : total - taken - kept.size),
    take(count: number): void {
      taken += count;
    },
    giveBack(count: number): void {
      taken -= count;
    },
    keepFor: (workspaceId: string): void => void kept.add(workspaceId),
    stopKeeping(workspaceIds: string[]): void {
      for (const id of workspaceIds) kept.delete(id);
    },
    close(): void {
      closed = true;
    },
  };
}
