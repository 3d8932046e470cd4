import { afterSpending, type Rate, tokensDue } from "../platform/token-bucket.ts";
import { TOKEN_LEAD_MS } from "./lane.ts";

/** Below this a rate limit allows no series, and so keeps nothing back for them. */
export const LEAST_RATE_FOR_SERIES = 1000;

/**
 * A lane or workspace may send a tenth of a second's requests at once, and at least one. A series' later requests spend
 * their tokens early and start after the bucket has refilled, so half of that burst is kept back for them.
 */
function sendRate(perSecond: number): Rate {
  const burst = Math.max(1, Math.floor(perSecond / 10));
  return { perSecond, burst: perSecond < LEAST_RATE_FOR_SERIES ? burst : Math.floor(burst / 2) };
}

/** How many tokens may be reserved now. */
export function tokensWithinReach(tokenMs: number, perSecond: number, nowMs: number): number {
  return tokensDue(tokenMs, sendRate(perSecond), nowMs, TOKEN_LEAD_MS);
}

export function tokensHeld(tokenMs: number, perSecond: number, nowMs: number): number {
  return tokensDue(tokenMs, sendRate(perSecond), nowMs, 0);
}

/** The bucket after a request that starts at `startMs`. */
export function spendToken(tokenMs: number, perSecond: number, startMs: number): number {
  return afterSpending(tokenMs, sendRate(perSecond), startMs);
}
