/** Reads up to 32 bits, most significant first, from a bit position. */
export function readBits(bytes: Uint8Array, position: number, width: number): number {
  const end = position + width;
  let value = 0;
  for (let at = position; at < end; ) {
    const available = 8 - (at & 7);
    const taken = Math.min(available, end - at);
    value = (value << taken) | (((bytes[at >> 3] ?? 0) >> (available - taken)) & ((1 << taken) - 1));
    at += taken;
  }
  return value >>> 0;
}

/** Writes the low `width` bits (up to 32) of a value where the bytes are still zero. Negatives become two's complement. */
export function writeBits(bytes: Uint8Array, position: number, width: number, value: number): void {
  const end = position + width;
  for (let at = position; at < end; ) {
    const available = 8 - (at & 7);
    const taken = Math.min(available, end - at);
    const part = (value >>> (end - at - taken)) & ((1 << taken) - 1);
    bytes[at >> 3] = (bytes[at >> 3] ?? 0) | (part << (available - taken));
    at += taken;
  }
}

/** The bits needed to tell `count` codes apart. */
export function bitsFor(count: number): number {
  return 32 - Math.clz32(count - 1);
}
