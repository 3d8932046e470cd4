import type { Rule } from "../db/tables/cell/destinations.ts";
import { comparable, ruleMatches, ruleValueText, testedValue } from "../events/rule.ts";

export const VALUE_TYPES = ["number", "string", "boolean", "null", "array", "object", "missing"] as const;
type ValueType = (typeof VALUE_TYPES)[number];

/** What a rule makes of a payload. */
export type RuleCheck = {
  rule: Rule;
  matches: boolean;
  expected_type: ValueType;
  actual_type: ValueType;
  text: string;
};

const SHOWN_CHARACTERS = 80;

function typeOf(value: unknown): ValueType {
  if (value === undefined) return "missing";
  if (value === null) return "null";
  const simple = comparable(value);
  if (simple === undefined) return Array.isArray(value) ? "array" : "object";
  return typeof simple === "bigint" ? "number" : (typeof simple as ValueType);
}

function described(value: unknown): string {
  const [type, simple] = [typeOf(value), comparable(value)];
  if (simple === undefined) return type === "null" ? type : `an ${type}`;
  const text = typeof simple === "string" ? JSON.stringify(simple) : String(simple);
  return `the ${type} ${text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS).toWellFormed()}…` : text}`;
}

export function checkRule(rule: Rule, payload: unknown): RuleCheck {
  const actual = testedValue(rule, payload);
  const matches = ruleMatches(rule, payload);
  const [expected_type, actual_type] = [typeOf(rule.value), typeOf(actual)];
  const key = JSON.stringify(rule.key);
  // A rule's string of digits is compared with a number as a number.
  const isCompared = expected_type === actual_type || (actual_type === "number" && /^-?\d+$/.test(String(rule.value)));
  const found = actual === undefined ? `the payload has no ${key}` : `${key} is ${described(actual)}`;
  const clash = matches || isCompared || actual === undefined ? "" : `, and the rule needs a ${expected_type}`;
  const ruleText = `${rule.key} ${rule.operator} ${ruleValueText(rule.value)}`;
  const text = `${ruleText} ${matches ? "matches" : "does not match"}: ${found}${clash}.`;
  return { rule, matches, expected_type, actual_type, text };
}
