import * as v from "valibot";
import { Problem } from "./errors.ts";

export type FieldError = { field: string; message: string };
type Issue = v.BaseIssue<unknown>;
export type Parser<Value> = v.GenericSchema<string, Value>;

const MAX_ERRORS = 20;
const MAX_FIELD_LENGTH = 100;

/** Text that PostgreSQL can store as it is. */
export function text(maxLength: number): Parser<string> {
  return v.pipe(
    v.string(),
    v.minLength(1),
    v.maxLength(maxLength),
    v.check((value) => value.isWellFormed() && !value.includes("\0"), "must not hold NUL or a lone surrogate"),
  );
}

export const name: Parser<string> = v.pipe(
  text(200),
  v.check((value) => value.trim() !== "", "must not be blank"),
);

/** Of any version or none, as PostgreSQL takes them: a migrated device keeps the ID that it had. */
export const uuid: Parser<string> = v.pipe(
  v.string(),
  v.metadata({ format: "uuid" }),
  v.check((value) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value), "must be a UUID"),
  v.toLowerCase(),
);

export function integer(min: number, max: number): v.GenericSchema<number, number> {
  const message = `must be a whole number from ${min} to ${max}`;
  return v.pipe(v.number(message), v.integer(message), v.minValue(min, message), v.maxValue(max, message));
}

export function decimal(min: number, max: number): v.GenericSchema<number, number> {
  const message = `must be a number from ${min} to ${max}`;
  return v.pipe(v.number(message), v.minValue(min, message), v.maxValue(max, message));
}

/** For an optional field of something new. Many JSON libraries write a field that is not set as null. */
export function omissible<Schema extends v.GenericSchema>(schema: Schema) {
  return v.optional(
    v.pipe(
      v.nullable(schema),
      v.transform((value) => value ?? undefined),
    ),
  );
}

/** A whole number in a query string, path, form or setting. */
export function queryInteger(min: number, max: number): Parser<number> {
  return v.pipe(
    v.string(),
    v.metadata({ type: "integer", minimum: min, maximum: max }),
    v.transform((digits) => (/^-?\d+$/.test(digits) ? Number(digits) : Number.NaN)),
    integer(min, max),
  );
}

// A plus sign that was not escaped in a query string arrives as a space.
const RFC_3339 = /^(\d{4}-\d\d-\d\d)[Tt ]((?:[01]\d|2[0-3]):\d\d:\d\d)(?:\.(\d{1,9}))?([Zz]|[+ -]\d\d:\d\d)$/;
const FIRST_MS = Date.parse("0001-01-01T00:00:00Z");
const LAST_MS = Date.parse("9999-12-31T23:59:59.999Z");

function millisecondsOf(value: string): number {
  const [, day, clock, fraction = "", offset = ""] = RFC_3339.exec(value) ?? [];
  // Date.parse turns 30 February into a day of March.
  if (!new Date(`${day}T00:00:00Z`).toJSON()?.startsWith(`${day}T`)) return Number.NaN;
  const wholeSeconds = Date.parse(`${day}T${clock}${offset.toUpperCase().replace(" ", "+")}`);
  // Stored times are whole milliseconds, so rounding up keeps both ends of a range exact.
  return wholeSeconds + Math.ceil(Number(fraction.padEnd(9, "0")) / 1e6);
}

/** An RFC 3339 time with an offset, as a Date. */
export const time: Parser<Date> = v.pipe(
  v.string(),
  v.metadata({ format: "date-time" }),
  v.transform(millisecondsOf),
  v.check((ms) => !Number.isNaN(ms), "must be an RFC 3339 time with an offset, such as 2027-01-31T08:00:00Z"),
  v.transform((ms) => new Date(Math.min(Math.max(ms, FIRST_MS), LAST_MS))),
);

/** Stands in for Valibot's own messages, which quote the value, and a value may be a secret. */
function wording(issue: Issue): string {
  const unit = typeof issue.input === "string" ? "characters" : "items";
  switch (issue.type) {
    case "non_empty":
      return "must not be empty";
    case "min_length":
      return issue.requirement === 1 ? "must not be empty" : `must have at least ${issue.requirement} ${unit}`;
    case "max_length":
      return `must have at most ${issue.requirement} ${unit}`;
    case "min_value":
      return `must be at least ${issue.requirement}`;
    case "max_value":
      return `must be at most ${issue.requirement}`;
    case "gt_value":
      return `must be above ${issue.requirement}`;
    case "integer":
    case "safe_integer":
      return "must be a whole number";
    case "regex":
      return `must match ${issue.expected}`;
  }
  if (issue.kind !== "schema" || !issue.expected) return "is not valid";
  if (issue.expected === "never") return "is not known";
  if (issue.input === undefined) return "is required";
  const expected = issue.expected
    .replace(/[()]/g, "")
    .replace(/(?<!")\b(string|number|boolean)\b/g, "a $1")
    .replace(/\b(Object|Array)\b/g, (type) => `an ${type.toLowerCase()}`);
  return `must be ${expected.replaceAll(" | ", " or ")}`;
}

function fieldOf(issue: Issue, within: string | undefined): string {
  const keys = issue.path?.map((item) => String(item.key)) ?? [];
  const path = (within ? [within, ...keys] : keys).join(".") || "body";
  return path.slice(0, MAX_FIELD_LENGTH).toWellFormed();
}

/**
 * Throws a 400 whose `details.errors` names each field at fault. `abortEarly` bounds the work on a large input.
 * `within` is the value's own path, if it is part of a larger input.
 */
export function parseInput<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  { abortEarly = false, within }: { abortEarly?: boolean; within?: string } = {},
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly, abortPipeEarly: true, message: wording });
  if (result.success) return result.output;
  const errors = result.issues
    .slice(0, MAX_ERRORS)
    .map((issue): FieldError => ({ field: fieldOf(issue, within), message: issue.message }));
  throw new Problem(400, "invalid", errors.map(({ field, message }) => `${field}: ${message}`).join("; "), { errors });
}
