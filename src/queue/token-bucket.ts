import { TOKEN_LEAD_MS } from "./lane.ts";

// A bucket is one number: the time at which its next token is due. It holds a tenth of a second's worth, at least one.

function oldestTokenMs(tokenMs: number, perSecond: number, atMs: number): number {
  const spareTokens = Math.max(1, Math.floor(perSecond / 10)) - 1;
  return Math.max(tokenMs, atMs - (spareTokens * 1000) / perSecond);
}

/** How many tokens may be reserved now. */
export function tokensWithinReach(tokenMs: number, perSecond: number, nowMs: number): number {
  const spanMs = nowMs + TOKEN_LEAD_MS - oldestTokenMs(tokenMs, perSecond, nowMs);
  return spanMs < 0 ? 0 : Math.floor((spanMs * perSecond) / 1000) + 1;
}

/** The bucket after a request that starts at `startMs`. */
export function spendToken(tokenMs: number, perSecond: number, startMs: number): number {
  return oldestTokenMs(tokenMs, perSecond, startMs) + 1000 / perSecond;
}
