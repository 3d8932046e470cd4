export type Value =
  null | boolean | number | string | { $integer: string } | { $bytes: string } | Record<string, boolean>;

/** One field of a record. Positions are in bits from the record's start. */
export type FieldCodec = {
  bits: number;
  read(record: Uint8Array, position: number): Value;
  write(record: Uint8Array, position: number, value: unknown): void;
};

/** A record that doesn't fit its schema, or values that can't become one. The message never holds a value. */
export class RecordError extends Error {
  override readonly name = "RecordError";
  readonly reason: "wrong_length" | "bad_value";

  constructor(reason: RecordError["reason"], message: string) {
    super(message);
    this.reason = reason;
  }
}

export function refuse(fieldName: string, rule: string): never {
  throw new RecordError("bad_value", `${fieldName} ${rule}`);
}

export function expectBoolean(name: string, value: unknown): boolean {
  return typeof value === "boolean" ? value : refuse(name, "must be true or false");
}

export function expectFinite(name: string, value: unknown): number {
  return typeof value === "number" && Number.isFinite(value) ? value : refuse(name, "must be a finite number");
}

export function expectInteger(name: string, value: unknown, min: number, max: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
  return refuse(name, `must be a whole number from ${min} to ${max}`);
}

export function expectUtf8(name: string, value: unknown): Uint8Array {
  return typeof value === "string" && value.isWellFormed() ? Buffer.from(value) : refuse(name, "must be Unicode text");
}

/** Refuses what would otherwise be dropped without a word, such as a misspelt name. */
export function expectObject(name: string, value: unknown, knownKeys: ReadonlySet<string>): Record<string, unknown> {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return refuse(name, "must be an object");
  for (const key of Object.keys(value)) {
    if (!knownKeys.has(key)) refuse(name, `has ${JSON.stringify(key)}, which the schema does not`);
  }
  return value as Record<string, unknown>;
}

/** What a `{"$integer": ...}` or `{"$bytes": ...}` wrapper holds; any other value as it is. */
export function unwrap(value: unknown, tag: "$integer" | "$bytes"): unknown {
  return typeof value === "object" && value !== null && tag in value ? Reflect.get(value, tag) : value;
}
