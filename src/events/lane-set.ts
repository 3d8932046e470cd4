/*
 * An event stores its routing as a bitmap, in hex here: bit 2n if lane n queued it, and bit 2n + 1 if that lane's rule
 * skipped it. Bits count from the low end of each byte, as PostgreSQL's `get_bit` does.
 */

/** A delivery's ID has one byte for its lane, and 0 there means the event itself. */
export const MAX_LANES = 255;

export const queuedBit = (lane: number): number => 2 * lane;
export const skippedBit = (lane: number): number => 2 * lane + 1;

export function laneSetOf(bits: number[]): string {
  const bytes = Buffer.alloc(bits.length === 0 ? 0 : (Math.max(...bits) >> 3) + 1);
  for (const bit of bits) bytes[bit >> 3] = (bytes[bit >> 3] as number) | (1 << (bit & 7));
  return bytes.toString("hex");
}

function hasBit(lanes: string, bit: number): boolean {
  const at = 2 * (bit >> 3);
  return (Number.parseInt(lanes.slice(at, at + 2), 16) & (1 << (bit & 7))) !== 0;
}

export type Routing = "queued" | "skipped";

export function routingIn(lanes: string, lane: number): Routing | null {
  if (hasBit(lanes, queuedBit(lane))) return "queued";
  return hasBit(lanes, skippedBit(lane)) ? "skipped" : null;
}

/** The bit of the terms that stand for any lane. */
export const ANY_LANE = -1;
export const TERMS_FOR_A_BIT = 3;

/** The term in `postings` for events that have this bit and came by this protocol. */
export function termOf(bit: number, protocol: number): number {
  return bit * TERMS_FOR_A_BIT + protocol;
}
