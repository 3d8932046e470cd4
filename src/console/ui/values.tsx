/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { Facts } from "./blocks.tsx";

/** One field of a reading. A wide integer is never turned into a number, so it keeps its digits. */
export function valueText(value: unknown): string {
  if (typeof value === "object" && value !== null) {
    if ("$integer" in value && typeof value.$integer === "string") return value.$integer;
    if ("$bytes" in value && typeof value.$bytes === "string") return `0x${value.$bytes}`;
  }
  // Quoted, a string shows its spaces, its NULs and that it is no number.
  return typeof value === "string" && /^[A-Za-z][\w.-]*$/.test(value) ? value : (JSON.stringify(value) ?? "");
}

export const Values: FC<{ of: unknown }> = ({ of }) => (
  <Facts of={Object.entries(of ?? {}).map(([name, value]) => [name, <code>{valueText(value)}</code>])} />
);
