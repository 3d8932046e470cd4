/** A named stream of seeded choices. Streams are apart, so timing in one part of a run can't change another's. */
export function createRandom(seed, stream) {
  let drawn = 0;
  const fraction = () => Bun.hash.xxHash32(`${stream} ${drawn++}`, seed) / 2 ** 32;
  /** From `min` to `max`, both included. */
  const between = (min, max) => min + Math.floor(fraction() * (max - min + 1));
  return {
    between,
    chance: (share) => fraction() < share,
    pick: (list) => list[between(0, list.length - 1)],
    bytes: (length) => Uint8Array.from({ length }, () => between(0, 255)),
    shuffled: (list) =>
      list
        .map((item) => ({ item, key: fraction() }))
        .sort((a, b) => a.key - b.key)
        .map(({ item }) => item),
  };
}

/** A copy with a flipped bit, a replaced byte, or another length. It never equals the original. */
export function mutated(random, original) {
  const at = random.between(0, original.length - 1);
  const kind = random.between(0, 3);
  if (kind === 0) return Buffer.from(original.subarray(0, at));
  if (kind === 1) return Buffer.concat([original, random.bytes(random.between(1, 8))]);
  const copy = Buffer.from(original);
  copy[at] ^= kind === 2 ? 1 << random.between(0, 7) : random.between(1, 255);
  return copy;
}
