/** Waits until `probe` gives something, and gives that. */
export async function until(probe, timeoutMs = 60_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`Still waiting after ${timeoutMs} ms for: ${probe}`);
    await Bun.sleep(15);
  }
}
