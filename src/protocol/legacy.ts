import { readBits, writeBits } from "./bits.ts";
import {
  expectBoolean,
  expectInteger,
  expectObject,
  expectUtf8,
  type FieldCodec,
  refuse,
  type Value,
} from "./field.ts";
import type { LegacyField } from "./schema.ts";

const view = new DataView(new ArrayBuffer(4));
const QUIET_NAN = 0x7fc0_0000;

/** A field of the `legacy-le-v1` encoding. */
export function legacyField(field: LegacyField): FieldCodec {
  const { name } = field;
  switch (field.type) {
    case "float32":
      return word(
        () => {
          const value = view.getFloat32(0, true);
          return Number.isFinite(value) ? value : null;
        },
        (value) => setFloat(name, value),
      );
    case "int32":
      return word(
        () => view.getInt32(0, true),
        (value) => view.setInt32(0, expectInteger(name, value, -(2 ** 31), 2 ** 31 - 1), true),
      );
    case "uint8":
      return byte(
        (code) => code,
        (value) => expectInteger(name, value, 0, 255),
      );
    case "boolean":
      return byte(
        (code) => code !== 0,
        (value) => Number(expectBoolean(name, value)),
      );
    case "flags":
      return flags(name, field.bits);
    case "char":
      return characters(name, field.length);
  }
}

function byte(toValue: (code: number) => Value, toCode: (value: unknown) => number): FieldCodec {
  return {
    bits: 8,
    read: (record, position) => toValue(readBits(record, position, 8)),
    write: (record, position, value) => writeBits(record, position, 8, toCode(value)),
  };
}

/** Four bytes that pass through `view` in their wire order. */
function word(fromView: () => Value, intoView: (value: unknown) => void): FieldCodec {
  return {
    bits: 32,
    read(record, position) {
      view.setUint32(0, readBits(record, position, 32));
      return fromView();
    },
    write(record, position, value) {
      intoView(value);
      writeBits(record, position, 32, view.getUint32(0));
    },
  };
}

function setFloat(name: string, value: unknown): void {
  if (value === null || Number.isNaN(value)) view.setUint32(0, QUIET_NAN, true);
  else if (typeof value !== "number") refuse(name, "must be a number, or null for a failed read");
  else if (Number.isFinite(value) && !Number.isFinite(Math.fround(value))) refuse(name, "is too large for a float32");
  else view.setFloat32(0, value, true);
}

function flags(name: string, bits: readonly { name: string; bit: number }[]): FieldCodec {
  const names = new Set(bits.map((flag) => flag.name));
  // Copying own properties first lets a flag be named __proto__.
  const allClear = Object.fromEntries(bits.map((flag) => [flag.name, false]));
  return byte(
    (code) => {
      const value = { ...allClear };
      for (const flag of bits) if ((code >> flag.bit) & 1) value[flag.name] = true;
      return value;
    },
    (value) => {
      const given = expectObject(name, value, names);
      let code = 0;
      for (const flag of bits) {
        const isSet = Object.hasOwn(given, flag.name) && expectBoolean(`${name}.${flag.name}`, given[flag.name]);
        if (isSet) code |= 1 << flag.bit;
      }
      return code;
    },
  );
}

function characters(name: string, length: number): FieldCodec {
  // The hex form is twice as long as any text that fits, so the two can't be confused.
  const hexForm = new RegExp(`^[0-9a-f]{${2 * length}}$`, "i");
  return {
    bits: 8 * length,
    read(record, position) {
      const data = Buffer.from(record.subarray(position / 8, position / 8 + length));
      return /^([ -~]*)\0*$/.exec(data.toString("latin1"))?.[1] ?? data.toString("hex");
    },
    write(record, position, value) {
      const data =
        typeof value === "string" && hexForm.test(value) ? Buffer.from(value, "hex") : expectUtf8(name, value);
      if (data.length > length) refuse(name, `must be text of at most ${length} bytes, or ${2 * length} hex digits`);
      record.set(data, position / 8);
    },
  };
}
