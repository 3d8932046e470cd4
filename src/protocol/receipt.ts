import { timingSafeEqual } from "node:crypto";
import { readBits, writeBits } from "./bits.ts";
import { cipherFor, type FrameKeys } from "./keys.ts";

const CONTROL = 0xc0;
const HEADER_BYTES = 5;
const RECEIPT_BYTES = 21;
const NOTHING = new Uint8Array(0);

export function makeReceipt(keys: FrameKeys, sequence: number): Uint8Array {
  const head = new Uint8Array(HEADER_BYTES);
  head[0] = CONTROL;
  writeBits(head, 8, 32, sequence);
  const receipt = new Uint8Array(RECEIPT_BYTES);
  receipt.set(head);
  receipt.set(cipherFor(keys, "downlink", sequence, head).encrypt(NOTHING), HEADER_BYTES);
  return receipt;
}

/** The sequence that a genuine receipt acknowledges, or null for any other datagram. */
export function readReceipt(keys: FrameKeys, bytes: Uint8Array): number | null {
  if (bytes.length !== RECEIPT_BYTES) return null;
  const sequence = readBits(bytes, 8, 32);
  return timingSafeEqual(bytes, makeReceipt(keys, sequence)) ? sequence : null;
}
