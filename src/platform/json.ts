import { invalid } from "./errors.ts";

function keepWideInteger(_key: string, value: unknown, context?: { source?: string }): unknown {
  const digits = context?.source ?? "";
  const isWide = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(digits);
  return isWide ? { $integer: digits } : value;
}

/** With `wideIntegers`, an integer beyond 2^53 comes out as `{"$integer": "<decimal>"}` and so loses no digit. */
export function parseJson(text: string, { wideIntegers = false }: { wideIntegers?: boolean } = {}): unknown {
  try {
    return JSON.parse(text, wideIntegers && /\d{16}/.test(text) ? keepWideInteger : undefined);
  } catch (error) {
    // The parser's own message quotes the text.
    throw invalid("body", error instanceof RangeError ? "is nested too deeply" : "is not valid JSON");
  }
}
