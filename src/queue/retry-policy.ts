const LONGEST_WAIT_MS = 3_600_000;

/** The three spellings of an HTTP date. `Date.parse` alone would also take "-5". */
const GMT_DATE = /^[a-z]{3,9}, \d\d?[ -][a-z]{3}[ -]\d{2,4} \d\d:\d\d:\d\d (GMT|UTC|[+-]\d{4})$/i;
const ASCTIME_DATE = /^[a-z]{3} [a-z]{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$/i;

function parseHttpDate(text: string): number {
  if (GMT_DATE.test(text)) return Date.parse(text);
  return ASCTIME_DATE.test(text) ? Date.parse(`${text} GMT`) : Number.NaN;
}

/** The wait that a `Retry-After` header asks for, at most an hour; null if it is missing, invalid or in the past. */
export function retryAfterMs(header: string | null, nowMs: number): number | null {
  if (header === null) return null;
  const text = header.trim();
  const wait = /^\d+$/.test(text) ? Number(text) * 1000 : parseHttpDate(text) - nowMs;
  return wait >= 0 ? Math.min(wait, LONGEST_WAIT_MS) : null;
}

/** The wait after a cycle's `attemptsSpent`-th unsuccessful attempt, counted from 1. Growth stops at an hour. */
export function backoffMs(
  policy: { backoff_seconds: number; multiplier: number; jitter_seconds: number },
  attemptsSpent: number,
): number {
  const backoff = policy.backoff_seconds * policy.multiplier ** Math.max(attemptsSpent - 1, 0);
  const jitter = Math.random() * policy.jitter_seconds;
  const longestMs = Math.max(LONGEST_WAIT_MS, (policy.backoff_seconds + jitter) * 1000);
  return Math.round(Math.min((backoff + jitter) * 1000, longestMs));
}
