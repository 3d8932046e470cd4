export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
export const DAY_SECONDS = 86_400;

export function iso(time: number | Date): string {
  return new Date(time).toISOString();
}

export function isoOrNull(time: number | Date | null | undefined): string | null {
  return time === null || time === undefined ? null : iso(time);
}

/** Formats times, remembering the last: the events of one commit mostly share theirs. */
export function timeFormatter(): (ms: number) => string {
  let lastMs = Number.NaN;
  let lastText = "";
  return (ms) => {
    if (ms !== lastMs) [lastMs, lastText] = [ms, new Date(ms).toISOString()];
    return lastText;
  };
}
