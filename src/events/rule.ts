import type { Rule } from "../db/tables/cell/destinations.ts";

type Comparable = string | number | bigint | boolean;

const INTEGER = /^-?\d{1,400}$/;

function member(parent: unknown, key: string): unknown {
  return typeof parent === "object" && parent !== null && Object.hasOwn(parent, key)
    ? (parent as Record<string, unknown>)[key]
    : undefined;
}

/** Wide integers come as `{"$integer"}` from devices, and as raw JSON numbers from publishers. */
export function comparable(value: unknown): Comparable | undefined {
  if (typeof value !== "object") return value as Comparable | undefined;
  const digits = member(value, "$integer") ?? member(value, "rawJSON");
  if (typeof digits !== "string") return undefined;
  return INTEGER.test(digits) ? BigInt(digits) : Number(digits);
}

function isNumeric(value: Comparable): boolean {
  return typeof value === "number" || typeof value === "bigint";
}

export function ruleValueText(value: Rule["value"]): string {
  return typeof value === "object" ? value.$integer : JSON.stringify(value);
}

/** A key with dots reaches into nested objects, unless the payload has that very key. */
export function testedValue({ key }: Rule, payload: unknown): unknown {
  return member(payload, key) ?? key.split(".").reduce(member, payload);
}

export function ruleMatches(rule: Rule, payload: unknown): boolean {
  const actual = comparable(testedValue(rule, payload));
  let expected = comparable(rule.value);
  if (actual === undefined || expected === undefined || Number.isNaN(actual)) return false;
  if (isNumeric(actual) && typeof expected === "string" && INTEGER.test(expected)) expected = BigInt(expected);
  if (isNumeric(actual) ? !isNumeric(expected) : typeof actual !== typeof expected) return rule.operator === "!=";

  const order = actual < expected ? -1 : Number(actual > expected);
  switch (rule.operator) {
    case "==":
      return order === 0;
    case "!=":
      return order !== 0;
    case "<":
      return order < 0;
    case "<=":
      return order <= 0;
    case ">":
      return order > 0;
    case ">=":
      return order >= 0;
  }
}
