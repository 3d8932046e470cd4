export type WorkQueue = {
  /** Resolves when a body of this size may be parsed and worked on. Disposing the result lets the next in. */
  admit(owner: string, bytes: number): Promise<Disposable>;
};

type Limits = {
  /** No body is let in while this much is being worked on. */
  totalBytes: number;
  /** An owner's further bodies are let in only while they fit within this. */
  ownerBytes: number;
  /** Work that lasts longer, as behind a lock, no longer counts toward the total. It still counts for its owner. */
  stalledMs: number;
};

type Waiter = { bytes: number; resolve(permit: Disposable): void };
type Line = { waiting: Waiter[]; working: number };

/** Bounds how many bodies are in parsed form, which takes many times their size. Owners are served round-robin. */
export function createWorkQueue({ totalBytes, ownerBytes, stalledMs }: Limits): WorkQueue {
  // Owners, in the order in which they will be served.
  const lines = new Map<string, Line>();
  let workingInAll = 0;

  function start(owner: string, line: Line, { bytes, resolve }: Waiter): void {
    let counted = bytes;
    workingInAll += bytes;
    line.working += bytes;
    const leaveTotal = (): void => {
      workingInAll -= counted;
      counted = 0;
      admitWaiting();
    };
    const stalled = setTimeout(leaveTotal, stalledMs);
    resolve({
      [Symbol.dispose](): void {
        clearTimeout(stalled);
        line.working -= bytes;
        lines.delete(owner);
        if (line.working > 0 || line.waiting.length > 0) lines.set(owner, line);
        leaveTotal();
      },
    });
  }

  function admitWaiting(): void {
    // A line that is served moves to the end of the map, where this loop meets it again.
    for (const [owner, line] of lines) {
      if (workingInAll >= totalBytes) return;
      const [next] = line.waiting;
      if (!next || (line.working > 0 && line.working + next.bytes > ownerBytes)) continue;
      line.waiting.shift();
      lines.delete(owner);
      lines.set(owner, line);
      start(owner, line, next);
    }
  }

  return {
    admit: (owner, bytes) =>
      new Promise((resolve) => {
        const line = lines.get(owner) ?? { waiting: [], working: 0 };
        lines.set(owner, line);
        line.waiting.push({ bytes, resolve });
        admitWaiting();
      }),
  };
}
