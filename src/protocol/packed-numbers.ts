import { bitsFor, readBits, writeBits } from "./bits.ts";
import { expectFinite, expectInteger, type FieldCodec, refuse, unwrap } from "./field.ts";
import type { FixedField, IntegerField } from "./schema.ts";

/** The slack, in steps, that absorbs binary rounding of decimal ranges. */
const STEP_TOLERANCE = 1e-7;
const MOST_DECIMAL_PLACES = 12;

export const DECIMAL_INTEGER = /^-?\d{1,20}$/;

/** What the field's width can hold, and its declared bounds, which default to that. */
export function integerRange(field: IntegerField): { lowest: bigint; highest: bigint; min: bigint; max: bigint } {
  const codes = 1n << BigInt(field.width);
  const lowest = field.type === "int" ? -codes / 2n : 0n;
  const highest = lowest + codes - 1n;
  return { lowest, highest, min: BigInt(field.min ?? lowest), max: BigInt(field.max ?? highest) };
}

export function narrowInteger(field: IntegerField): FieldCodec {
  const { name, width } = field;
  const range = integerRange(field);
  const [min, max] = [Number(range.min), Number(range.max)];
  const signed = field.type === "int";
  const spare = 32 - width;
  return {
    bits: width,
    read(record, position) {
      const code = readBits(record, position, width);
      return expectInteger(name, signed ? (code << spare) >> spare : code, min, max);
    },
    write: (record, position, value) => writeBits(record, position, width, expectInteger(name, value, min, max)),
  };
}

export function wideInteger(field: IntegerField): FieldCodec {
  const { name, width } = field;
  const { min, max } = integerRange(field);
  const highBits = width - 32;
  const inRange = (value: bigint): bigint =>
    value >= min && value <= max ? value : refuse(name, `must be a whole number from ${min} to ${max}`);
  const exact = (value: unknown): bigint => {
    if (typeof value === "bigint") return value;
    if (typeof value === "number" && Number.isSafeInteger(value)) return BigInt(value);
    if (typeof value === "string" && DECIMAL_INTEGER.test(value)) return BigInt(value);
    return refuse(name, "must be an exact whole number (a decimal string from 2^53 on)");
  };
  return {
    bits: width,
    read(record, position) {
      const high = BigInt(readBits(record, position, highBits));
      const code = (high << 32n) | BigInt(readBits(record, position + highBits, 32));
      return { $integer: inRange(field.type === "int" ? BigInt.asIntN(width, code) : code).toString() };
    },
    write(record, position, value) {
      const code = BigInt.asUintN(width, inRange(exact(unwrap(value, "$integer"))));
      writeBits(record, position, highBits, Number(code >> 32n));
      writeBits(record, position + highBits, 32, Number(code & 0xffff_ffffn));
    },
  };
}

export function fixedLevels({ min, max, precision }: FixedField): number {
  const steps = (max - min) / precision;
  const nearest = Math.round(steps);
  return (Math.abs(steps - nearest) <= STEP_TOLERANCE ? nearest : Math.floor(steps)) + 1;
}

/** Turns a code into the decimal that the schema's author meant: 13.7 and not 13.700000000000001. */
function fixedValues({ min, precision }: FixedField, levels: number): (code: number) => number {
  for (let places = 0; places <= MOST_DECIMAL_PLACES; places++) {
    if (Number(min.toFixed(places)) !== min || Number(precision.toFixed(places)) !== precision) continue;
    const scale = Number(`1e${places}`);
    const [first, step] = [Math.round(min * scale), Math.round(precision * scale)];
    // While the scaled values are exact integers, one division rounds correctly and needs no string.
    if (Math.abs(first) + levels * step < 2 ** 50) return (code) => (first + code * step) / scale;
    return (code) => Number((min + code * precision).toFixed(places)) + 0;
  }
  return (code) => min + code * precision;
}

export function fixed(field: FixedField): FieldCodec {
  const { name, min, max, precision } = field;
  const levels = fixedLevels(field);
  const bits = bitsFor(levels);
  const valueAt = fixedValues(field, levels);
  const slack = precision * STEP_TOLERANCE;
  return {
    bits,
    read(record, position) {
      const code = readBits(record, position, bits);
      return code < levels ? valueAt(code) : refuse(name, "holds an unused code");
    },
    write(record, position, value) {
      const number = expectFinite(name, value);
      if (!field.clamp && (number < min - slack || number > max + slack)) refuse(name, `must be from ${min} to ${max}`);
      const code = Math.floor((number - min) / precision + 0.5 + STEP_TOLERANCE);
      writeBits(record, position, bits, Math.max(0, Math.min(code, levels - 1)));
    },
  };
}
