import { plural } from "../../platform/words.ts";

export { count, duration, plural, roughly } from "../../platform/words.ts";

export function deliveries(value: number): string {
  return plural(value, "delivery", "deliveries");
}

/** `attempt_limit` becomes `Attempt limit`. */
export function sentence(code: string): string {
  return code.replace(/[_-]/g, " ").replace(/^(api\b|.)/, (start) => start.toUpperCase());
}

/** The end of a time-ordered ID is the part that tells it from its neighbours. */
export function shortId(id: string): string {
  return id.slice(-8);
}

export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
