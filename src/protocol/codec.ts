import { readBits } from "./bits.ts";
import { expectObject, type FieldCodec, RecordError, refuse, type Value } from "./field.ts";
import { legacyField } from "./legacy.ts";
import { packedField } from "./packed.ts";
import type { SlotDefinition } from "./schema.ts";

export { RecordError };

export const MAX_BATCH_RECORDS = 255;

/** A decoded reading, ready for JSON. */
export type Values = Record<string, Value>;

export type Codec = {
  recordBytes: number;
  decode(record: Uint8Array): Values;
  /** Takes what `decode` gives; also a bigint or decimal string for a wide integer, and a Uint8Array for bytes. */
  encode(values: Readonly<Record<string, unknown>>): Uint8Array;
};

/** Compiles a definition that `slotDefinitionSchema` has accepted. Both directions throw `RecordError`. */
export function compileCodec(definition: SlotDefinition): Codec {
  let usedBits = 0;
  const place = (name: string, codec: FieldCodec): FieldCodec & { name: string; position: number } => {
    usedBits += codec.bits;
    return { name, position: usedBits - codec.bits, ...codec };
  };
  const fields =
    definition.encoding === "bitpacked-v1"
      ? definition.fields.map((field) => place(field.name, packedField(field)))
      : definition.fields.map((field) => place(field.name, legacyField(field)));
  const names = new Set(fields.map((field) => field.name));
  const recordBytes = Math.ceil(usedBits / 8);
  const spareBits = 8 * recordBytes - usedBits;

  return {
    recordBytes,
    decode(record) {
      if (record.length !== recordBytes) throw wrongLength(recordBytes, record.length);
      if (readBits(record, usedBits, spareBits) !== 0) refuse("The record", "must end in zero bits");
      const values: Values = {};
      for (const field of fields) values[field.name] = field.read(record, field.position);
      return values;
    },
    encode(values) {
      expectObject("The reading", values, names);
      const record = new Uint8Array(recordBytes);
      for (const field of fields) {
        if (!Object.hasOwn(values, field.name)) refuse(field.name, "is missing");
        field.write(record, field.position, values[field.name]);
      }
      return record;
    },
  };
}

function wrongLength(expected: number, found: number): RecordError {
  return new RecordError("wrong_length", `Expected ${expected} bytes, found ${found}`);
}

export function decodePlaintext(codec: Codec, plaintext: Uint8Array, batch: boolean): Values[] {
  if (!batch) return [codec.decode(plaintext)];
  const count = plaintext[0];
  if (!count) throw new RecordError("wrong_length", "A batch holds at least one record");
  const expected = 1 + count * codec.recordBytes;
  if (plaintext.length !== expected) throw wrongLength(expected, plaintext.length);
  const readings: Values[] = [];
  for (let start = 1; start < expected; start += codec.recordBytes) {
    readings.push(codec.decode(plaintext.subarray(start, start + codec.recordBytes)));
  }
  return readings;
}

export function encodePlaintext(records: readonly Uint8Array[], batch: boolean): Uint8Array {
  if (records.length < 1 || records.length > (batch ? MAX_BATCH_RECORDS : 1)) {
    throw new RangeError(`A frame holds one record, or a batch of 1 to ${MAX_BATCH_RECORDS}`);
  }
  return Buffer.concat(batch ? [Uint8Array.of(records.length), ...records] : records);
}
