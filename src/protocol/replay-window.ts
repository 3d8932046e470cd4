export const WINDOW_SIZE = 64;

const DIGEST_DIGITS = 16;
const UNSEEN = "0".repeat(DIGEST_DIGITS);

export const WINDOW_BYTES = (WINDOW_SIZE * DIGEST_DIGITS) / 2;

export type ReplayWindow = {
  /** -1 for none, here and in `highest`. */
  floor: number;
  highest: number;
  /** In hex, from `highest` downwards. A sequence whose digest is zero or past the end is unseen. */
  digests: string;
};

export type Verdict = "accept" | "duplicate" | "conflict" | "stale";

/** An authenticated frame's tag already covers all its bytes, so half of it serves as the digest. */
export function digestOf(frame: Buffer): string {
  const digest = frame.toString("hex", frame.length - DIGEST_DIGITS / 2);
  return digest === UNSEEN ? `${UNSEEN.slice(1)}1` : digest;
}

export function judge(window: ReplayWindow, sequence: number, digest: string): Verdict {
  if (sequence <= window.floor) return "stale";
  const age = window.highest - sequence;
  if (age < 0) return "accept";
  if (age >= WINDOW_SIZE) return "stale";
  const seen = window.digests.slice(age * DIGEST_DIGITS, (age + 1) * DIGEST_DIGITS);
  if (seen === "" || seen === UNSEEN) return "accept";
  return seen === digest ? "duplicate" : "conflict";
}

/** The window after a frame that `judge` accepted. */
export function advance({ floor, highest, digests }: ReplayWindow, sequence: number, digest: string): ReplayWindow {
  if (sequence > highest) {
    const gap = UNSEEN.repeat(Math.min(sequence - highest, WINDOW_SIZE) - 1);
    return { floor, highest: sequence, digests: (digest + gap + digests).slice(0, WINDOW_SIZE * DIGEST_DIGITS) };
  }
  const at = (highest - sequence) * DIGEST_DIGITS;
  return { floor, highest, digests: digests.slice(0, at).padEnd(at, "0") + digest + digests.slice(at + DIGEST_DIGITS) };
}
