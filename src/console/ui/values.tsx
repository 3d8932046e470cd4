/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { SlotDefinition } from "../../protocol/schema.ts";
import { Facts } from "./blocks.tsx";

const NARROWINGS: Record<string, (value: number) => number> = { float16: Math.f16round, float32: Math.fround };
const FLOAT32_DIGITS = 9;

/** The type that all these slots give a field, if they agree on one. */
export function typeIn(slots: SlotDefinition[], name: string): string | undefined {
  const types = new Set(
    slots.flatMap(({ fields }) => fields.flatMap((field) => (field.name === name ? field.type : []))),
  );
  return types.size === 1 ? [...types][0] : undefined;
}

/** A narrow float is stored as a double, 1.1 as 1.100000023841858. This gives the shortest number with the same bits. */
export function asSent(value: number, type = ""): number {
  const narrow = NARROWINGS[type];
  for (let digits = 1; narrow && digits <= FLOAT32_DIGITS; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (narrow(shorter) === narrow(value)) return Number.isInteger(value) && Math.abs(value) < 1e9 ? value : shorter;
  }
  return value;
}

/** One field of a reading. A wide integer is never turned into a number, so it keeps its digits. */
export function valueText(value: unknown, type?: string): string {
  if (typeof value === "number") return String(asSent(value, type));
  if (typeof value === "object" && value !== null) {
    if ("$integer" in value && typeof value.$integer === "string") return value.$integer;
    if ("$bytes" in value && typeof value.$bytes === "string") return `0x${value.$bytes}`;
    const flags = Object.entries(value);
    if (flags.every(([, isSet]) => typeof isSet === "boolean")) {
      return flags.flatMap(([name, isSet]) => (isSet ? name : [])).join(", ") || "none set";
    }
  }
  // Quoted, a string shows its spaces, its NULs and that it is no number.
  return typeof value === "string" && /^[A-Za-z][\w.-]*$/.test(value) ? value : (JSON.stringify(value) ?? "");
}

/** `slots` are those that the reading may have been sent in. */
export const Values: FC<{ of: unknown; slots: SlotDefinition[] }> = ({ of, slots }) => (
  <Facts
    of={Object.entries(of ?? {}).map(([name, value]) => [name, <code>{valueText(value, typeIn(slots, name))}</code>])}
  />
);
