import { FULL_BUCKET, type Rate, trySpending } from "../../platform/token-bucket.ts";
import { WINDOW_SIZE } from "../../protocol/replay-window.ts";

type Bucket = { tokenMs: number };

/** One credential's rate limit in this process. */
export type Allowance = Bucket & {
  /** Charged instead while the device has several valid credentials. Most have one, and need no second object. */
  shared: Bucket | null;
  /** The highest sequence that was charged or is known to be stored. */
  top: number;
  /** Bit n is set while the sequence `top - n` has not been charged. */
  gaps: bigint;
  /** A bucket for each sequence that came again. Those below the window share one, under -1. */
  copies: Map<number, number> | null;
};

export type Admission = "new" | "copy" | "over_rate" | "too_many_copies";

const COPY_RATE: Rate = { perSecond: 10, burst: 32 };
const BELOW_WINDOW = -1;

export function newAllowance(highestStored: number): Allowance {
  return { tokenMs: FULL_BUCKET, shared: null, top: highestStored, gaps: 0n, copies: null };
}

export function shareBucket(newcomer: Allowance, sibling: Allowance): void {
  sibling.shared ??= { tokenMs: sibling.tokenMs };
  newcomer.shared = sibling.shared;
}

/** `skipped` says whether the sequences in between may still come as new frames. */
export function raiseTop(allowance: Allowance, sequence: number, skipped = false): void {
  const step = Math.min(sequence - allowance.top, WINDOW_SIZE);
  if (step <= 0) return;
  allowance.top = sequence;
  if (allowance.gaps !== 0n || (skipped && step > 1)) {
    const between = skipped ? (1n << BigInt(step)) - 2n : 0n;
    allowance.gaps = BigInt.asUintN(WINDOW_SIZE, (allowance.gaps << BigInt(step)) | between);
  }
  if (!allowance.copies) return;
  for (const old of allowance.copies.keys()) {
    if (old !== BELOW_WINDOW && sequence - old >= WINDOW_SIZE) allowance.copies.delete(old);
  }
  if (allowance.copies.size === 0) allowance.copies = null;
}

/** A sequence is charged to the device once, so replaying captured frames can't use up its allowance. */
export function admit(allowance: Allowance, sequence: number, rate: Rate, nowMs: number): Admission {
  const age = allowance.top - sequence;
  const gap = age > 0 && age < WINDOW_SIZE ? allowance.gaps & (1n << BigInt(age)) : 0n;
  if (age < 0 || gap !== 0n) {
    const bucket = allowance.shared ?? allowance;
    const tokenMs = trySpending(bucket.tokenMs, rate, nowMs);
    if (tokenMs === null) return "over_rate";
    bucket.tokenMs = tokenMs;
    if (gap !== 0n) allowance.gaps ^= gap;
    raiseTop(allowance, sequence, true);
    return "new";
  }
  const isBelowWindow = age >= WINDOW_SIZE;
  const key = isBelowWindow ? BELOW_WINDOW : sequence;
  const tokenMs = trySpending(allowance.copies?.get(key) ?? FULL_BUCKET, isBelowWindow ? rate : COPY_RATE, nowMs);
  if (tokenMs === null) return "too_many_copies";
  allowance.copies = (allowance.copies ?? new Map()).set(key, tokenMs);
  return "copy";
}
