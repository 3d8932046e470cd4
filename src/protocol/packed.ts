import { isUtf8 } from "node:buffer";
import { bitsFor, readBits, writeBits } from "./bits.ts";
import { expectBoolean, expectUtf8, type FieldCodec, refuse, unwrap, type Value } from "./field.ts";
import { float16, float32, float64 } from "./packed-floats.ts";
import { fixed, narrowInteger, wideInteger } from "./packed-numbers.ts";
import type { PackedField } from "./schema.ts";

const LENGTH_BITS = 16;

/** A field of the `bitpacked-v1` encoding. */
export function packedField(field: PackedField): FieldCodec {
  const { name } = field;
  switch (field.type) {
    case "boolean":
      return {
        bits: 1,
        read: (record, position) => readBits(record, position, 1) === 1,
        write: (record, position, value) => writeBits(record, position, 1, Number(expectBoolean(name, value))),
      };
    case "uint":
    case "int":
    case "bitset":
      return field.width > 32 ? wideInteger(field) : narrowInteger(field);
    case "enum":
      return enumeration(name, field.values);
    case "fixed":
      return fixed(field);
    case "float16":
      return float16(name);
    case "float32":
      return float32(name);
    case "float64":
      return float64(name);
    case "string":
      return lengthPrefixed(name, field.maxBytes, expectUtf8, (data) =>
        isUtf8(data) ? data.toString() : refuse(name, "is not UTF-8"),
      );
    case "bytes":
      return lengthPrefixed(name, field.maxBytes, expectBytes, (data) => ({ $bytes: data.toString("hex") }));
  }
}

function enumeration(name: string, labels: readonly string[]): FieldCodec {
  const bits = bitsFor(labels.length);
  const codes = new Map<unknown, number>(labels.map((label, code) => [label, code]));
  return {
    bits,
    read: (record, position) => labels[readBits(record, position, bits)] ?? refuse(name, "holds an unused code"),
    write(record, position, value) {
      writeBits(record, position, bits, codes.get(value) ?? refuse(name, `must be one of ${JSON.stringify(labels)}`));
    },
  };
}

function expectBytes(name: string, value: unknown): Uint8Array {
  if (value instanceof Uint8Array) return value;
  const hex = unwrap(value, "$bytes");
  // A bare string could be meant as text or as hex, so only the wrapper is taken.
  if (hex !== value && typeof hex === "string" && /^([0-9a-f]{2})*$/i.test(hex)) return Buffer.from(hex, "hex");
  return refuse(name, 'must be a Uint8Array or {"$bytes":"<hex>"}');
}

function lengthPrefixed(
  name: string,
  maxBytes: number,
  toBytes: (name: string, value: unknown) => Uint8Array,
  fromBytes: (data: Buffer) => Value,
): FieldCodec {
  const tooLong = `must have at most ${maxBytes} bytes`;
  return {
    bits: LENGTH_BITS + 8 * maxBytes,
    read(record, position) {
      const length = readBits(record, position, LENGTH_BITS);
      if (length > maxBytes) refuse(name, tooLong);
      const data = Buffer.alloc(length);
      for (let index = 0; index < maxBytes; index++) {
        const byte = readBits(record, position + LENGTH_BITS + 8 * index, 8);
        if (index < length) data[index] = byte;
        else if (byte !== 0) refuse(name, "must be filled with zeros");
      }
      return fromBytes(data);
    },
    write(record, position, value) {
      const data = toBytes(name, value);
      if (data.length > maxBytes) refuse(name, tooLong);
      writeBits(record, position, LENGTH_BITS, data.length);
      for (const [index, byte] of data.entries()) writeBits(record, position + LENGTH_BITS + 8 * index, 8, byte);
    },
  };
}
