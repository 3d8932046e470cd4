const GROUP_BYTES = 4 * 1024 * 1024;

/** Splits events, in order, into groups whose envelopes are small enough to be held in memory together. */
export function inByteGroups<Sized extends { envelope_bytes: number | null }>(all: Sized[]): Sized[][] {
  const groups: Sized[][] = [];
  let bytes = Infinity;
  for (const each of all) {
    if (bytes >= GROUP_BYTES) {
      groups.push([]);
      bytes = 0;
    }
    groups.at(-1)?.push(each);
    bytes += each.envelope_bytes ?? 0;
  }
  return groups;
}
