const COLLECT_ABOVE_BYTES = 200_000_000;
const BODY_BYTES_BETWEEN_CHECKS = 4_000_000;
const REST_FACTOR = 3;

let restsUntilMs = 0;

function collectIfLarge(): void {
  if (process.memoryUsage.rss() <= COLLECT_ABOVE_BYTES) return;
  const startMs = performance.now();
  Bun.gc(true);
  const endMs = performance.now();
  restsUntilMs = endMs + REST_FACTOR * (endMs - startMs);
}

/** Runs `check` after every few megabytes, in the next pass of the event loop, when the caller no longer refers to them. */
function byteCounter(check: () => void): (bytes: number) => void {
  let counted = 0;
  return (bytes) => {
    counted += bytes;
    if (counted < BODY_BYTES_BETWEEN_CHECKS) return;
    counted = 0;
    setImmediate(check);
  };
}

/** Says that a parsed body of this size is now garbage. Large ones pile it up faster than `memoryJob` runs. */
export const noteParsedBytes: (bytes: number) => void = byteCounter(collectIfLarge);

/** The same for bytes that were only read. Those come at the network's speed, so their collections are spaced out. */
export const noteDroppedBytes: (bytes: number) => void = byteCounter(() => {
  if (performance.now() >= restsUntilMs) collectIfLarge();
});
