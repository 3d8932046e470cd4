import { describe, expect, test } from "bun:test";
import * as v from "valibot";
import { compileCodec, decodePlaintext, encodePlaintext, RecordError } from "../../src/protocol/codec.ts";
import { DEFAULT_MAX_FRAME_BYTES, openFrame, readHeader, sealFrame } from "../../src/protocol/frame.ts";
import { deriveKeys } from "../../src/protocol/keys.ts";
import { makeReceipt, readReceipt } from "../../src/protocol/receipt.ts";
import { slotDefinitionSchema } from "../../src/protocol/schema.ts";
import { frameVectors, noVectors, readingVectors, refusedVectors } from "../support/vectors.ts";

const bytes = (text) => Buffer.from(text, "hex");
const hex = (data) => Buffer.from(data).toString("hex");
const codecOf = ({ encoding, fields }) => compileCodec(v.parse(slotDefinitionSchema, { encoding, fields }));

describe.skipIf(noVectors)("the reference implementation's vectors", () => {
  test("are all present", () => {
    for (const vectors of [frameVectors, readingVectors, refusedVectors]) expect(vectors).not.toBeEmpty();
  });

  test.each(frameVectors)("keys, frame and receipt: $name", (vector) => {
    const keys = deriveKeys(bytes(vector.rootSecret), vector.wireDeviceId);
    const { uplinkKey, uplinkPrefix, downlinkKey, downlinkPrefix } = vector.keys;
    expect(hex(keys)).toBe(uplinkKey + uplinkPrefix + downlinkKey + downlinkPrefix);
    const header = readHeader(bytes(vector.frame), DEFAULT_MAX_FRAME_BYTES);
    expect(header).toMatchObject({ slot: vector.slot, sequence: vector.sequence, wireId: vector.wireDeviceId });
    expect(hex(openFrame(keys, bytes(vector.frame)))).toBe(vector.plaintext);
    expect(hex(sealFrame(keys, header, bytes(vector.plaintext)))).toBe(vector.frame);
    expect(hex(makeReceipt(keys, vector.sequence))).toBe(vector.receipt);
    expect(readReceipt(keys, bytes(vector.receipt))).toBe(vector.sequence);
  });

  test.each(readingVectors)("decoding: $name", (vector) => {
    const keys = deriveKeys(bytes(vector.root_secret), vector.wire_id);
    const readings = decodePlaintext(codecOf(vector), openFrame(keys, bytes(vector.frame)), vector.batch);
    expect(readings).toHaveLength(vector.readings.length);
    for (const [index, expected] of vector.readings.entries()) {
      const reading = JSON.parse(JSON.stringify(readings[index]));
      expect(Object.keys(reading)).toEqual(Object.keys(expected));
      for (const { name, type, precision } of vector.fields) {
        if (type === "fixed") expect(Math.abs(reading[name] - expected[name])).toBeLessThan(precision / 1e6);
        else expect(reading[name]).toEqual(expected[name]);
      }
    }
    expect(hex(makeReceipt(keys, vector.sequence))).toBe(vector.receipt);
  });

  test.each(readingVectors)("encoding: $name", (vector) => {
    const { slot, batch, sequence, wire_id: wireId } = vector;
    const records = vector.readings.map(codecOf(vector).encode);
    expect(records.map(hex)).toEqual(vector.records);
    const header = { slot, batch, sequence, wireId, wantsReceipt: true };
    const frame = sealFrame(deriveKeys(bytes(vector.root_secret), wireId), header, encodePlaintext(records, batch));
    expect(hex(frame)).toBe(vector.frame);
  });

  test.each(refusedVectors)("refusal: $name", (vector) => {
    const codec = codecOf(vector);
    expect(() => codec.decode(bytes(vector.record))).toThrow(RecordError);
  });
});
