import { WINDOW_SIZE } from "../../protocol/replay-window.ts";

export type Rate = { perSecond: number; burst: number };

/** A token bucket, as the time at which it will be full again. */
type Bucket = { fullAtMs: number };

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
  return { fullAtMs: 0, shared: null, top: highestStored, gaps: 0n, copies: null };
}

export function shareBucket(newcomer: Allowance, sibling: Allowance): void {
  sibling.shared ??= { fullAtMs: sibling.fullAtMs };
  newcomer.shared = sibling.shared;
}

/** The bucket after one more token is spent, or null when it has none. */
function spend(fullAtMs: number, rate: Rate, nowMs: number): number | null {
  const from = Math.max(fullAtMs, nowMs);
  return ((from - nowMs) * rate.perSecond) / 1000 > rate.burst - 0.999 ? null : from + 1000 / rate.perSecond;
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
    const fullAtMs = spend(bucket.fullAtMs, rate, nowMs);
    if (fullAtMs === null) return "over_rate";
    bucket.fullAtMs = fullAtMs;
    if (gap !== 0n) allowance.gaps ^= gap;
    raiseTop(allowance, sequence, true);
    return "new";
  }
  const isBelowWindow = age >= WINDOW_SIZE;
  const key = isBelowWindow ? BELOW_WINDOW : sequence;
  const fullAtMs = spend(allowance.copies?.get(key) ?? 0, isBelowWindow ? rate : COPY_RATE, nowMs);
  if (fullAtMs === null) return "too_many_copies";
  allowance.copies = (allowance.copies ?? new Map()).set(key, fullAtMs);
  return "copy";
}
