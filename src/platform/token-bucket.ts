// A bucket is one number, `tokenMs`: the time at which its next token is due. The further that lies in the past, the
// more tokens it holds, up to `burst`.

export type Rate = { perSecond: number; burst: number };

export const FULL_BUCKET = -Infinity;

function oldestTokenMs(tokenMs: number, { perSecond, burst }: Rate, atMs: number): number {
  return Math.max(tokenMs, atMs - ((burst - 1) * 1000) / perSecond);
}

/** How many tokens the bucket holds at `nowMs`, together with those that fall due in the next `leadMs`. */
export function tokensDue(tokenMs: number, rate: Rate, nowMs: number, leadMs: number): number {
  const spanMs = nowMs + leadMs - oldestTokenMs(tokenMs, rate, nowMs);
  return spanMs < 0 ? 0 : Math.floor((spanMs * rate.perSecond) / 1000) + 1;
}

/** The bucket after one token is spent at `atMs`. */
export function afterSpending(tokenMs: number, rate: Rate, atMs: number): number {
  return oldestTokenMs(tokenMs, rate, atMs) + 1000 / rate.perSecond;
}

/** The bucket after one token is spent now, or null if it has none. */
export function trySpending(tokenMs: number, rate: Rate, nowMs: number): number | null {
  // A lead of a thousandth of a token absorbs rounding errors.
  return tokensDue(tokenMs, rate, nowMs, 1 / rate.perSecond) > 0 ? afterSpending(tokenMs, rate, nowMs) : null;
}
