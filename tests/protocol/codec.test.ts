import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import * as v from "valibot";
import { compileCodec, decodePlaintext, encodePlaintext, RecordError } from "../../src/protocol/codec.ts";
import { slotDefinitionSchema } from "../../src/protocol/schema.ts";
import { packedSlots, slots } from "./arbitrary-slots.ts";

const seeded = { seed: 20_270_101, numRuns: 500 };
const compile = (definition) => compileCodec(v.parse(slotDefinitionSchema, definition));

function single(field, encoding = "bitpacked-v1") {
  const codec = compile({ encoding, fields: [{ name: "a", ...field }] });
  return {
    encode: (a) => Buffer.from(codec.encode({ a })).toString("hex"),
    decode: (hex) => codec.decode(Buffer.from(hex, "hex")).a,
  };
}
const legacy = (field) => single(field, "legacy-le-v1");

describe("for any schema", () => {
  test("a reading survives the round trip, alone and in a batch", async () => {
    const property = fc.property(slots, fc.integer({ min: 1, max: 4 }), ({ definition, reading }, count) => {
      const codec = compile(definition);
      const record = codec.encode(reading);
      expect(decodePlaintext(codec, encodePlaintext([record], false), false)).toEqual([reading]);
      const batch = encodePlaintext(Array(count).fill(record), true);
      expect(decodePlaintext(codec, batch, true)).toEqual(Array(count).fill(reading));
    });
    await fc.assert(property, seeded);
  });

  test("a packed record with a flipped bit is refused, or is the only encoding of what it decodes to", async () => {
    const property = fc.property(packedSlots, fc.nat(), ({ definition, reading }, pick) => {
      const codec = compile(definition);
      const record = codec.encode(reading);
      record[(pick >> 3) % record.length] ^= 1 << (pick & 7);
      let decoded = {};
      try {
        decoded = codec.decode(record);
      } catch (error) {
        expect(error.reason).toBe("bad_value");
        return;
      }
      expect(codec.encode(decoded)).toEqual(record);
    });
    await fc.assert(property, seeded);
  });
});

test.each([
  ["", false],
  ["0102", false],
  ["", true],
  ["00", true],
  ["0207", true],
  ["010707", true],
])("the plaintext %p (batch: %p) has the wrong length", (hex, batch) => {
  const codec = compile({ encoding: "legacy-le-v1", fields: [{ name: "a", type: "uint8" }] });
  expect(() => decodePlaintext(codec, Buffer.from(hex, "hex"), batch)).toThrow(
    expect.objectContaining({ reason: "wrong_length" }),
  );
});

test("float16 agrees with the runtime's own for every code and every tie", () => {
  const { encode, decode } = single({ type: "float16" });
  const view = new DataView(new ArrayBuffer(2));
  const native = (code) => {
    view.setUint16(0, code);
    return view.getFloat16(0);
  };
  const wrong = [];
  for (let code = 0; code < 0xfc00; code++) {
    if (!Number.isFinite(native(code))) continue;
    const hex = code.toString(16).padStart(4, "0");
    if (!Object.is(decode(hex), native(code)) || encode(native(code)) !== hex) wrong.push(hex);
    const tie = (native(code) + native(code + 1)) / 2;
    for (const value of Number.isFinite(tie) ? [tie, tie * (1 + 1e-15), tie * (1 - 1e-15)] : []) {
      if (!Object.is(decode(encode(value)), Math.f16round(value))) wrong.push(value);
    }
  }
  expect(wrong).toEqual([]);
  expect(encode(65519.99)).toBe("7bff");
  expect(() => encode(65520)).toThrow("too large");
});

describe("fixed", () => {
  test("decodes to the decimal that was meant", () => {
    expect(single({ type: "fixed", min: 0, max: 25.6, precision: 0.1 }).decode("4480")).toBe(13.7);
    expect(single({ type: "fixed", min: -0.3, max: 0.3, precision: 0.1 }).decode("60")).toBe(0);
    expect(single({ type: "fixed", min: 0.05, max: 1, precision: 0.1 }).decode("30")).toBe(0.35);
    expect(single({ type: "fixed", min: 1e15, max: 1e15 + 3, precision: 0.5 }).decode("20")).toBe(1e15 + 0.5);
    expect(single({ type: "fixed", min: 0, max: 1, precision: 1 / 3 }).decode("40")).toBe(1 / 3);
  });

  test("rounds halves up, stops at the last level, and clamps only when asked", () => {
    const field = { type: "fixed", min: 0, max: 11, precision: 3 };
    expect([1.49, 1.5, 11].map(single(field).encode)).toEqual(["00", "40", "c0"]);
    expect(() => single(field).encode(11.01)).toThrow("a must be from 0 to 11");
    expect([-1e308, 1e308].map(single({ ...field, clamp: true }).encode)).toEqual(["00", "c0"]);
  });

  test("can use all 32 bits", () => {
    const { encode, decode } = single({ type: "fixed", min: 0, max: 2 ** 32 - 1, precision: 1 });
    expect(decode(encode(2 ** 32 - 1))).toBe(2 ** 32 - 1);
  });
});

test("wide integers keep their digits and their exact bounds", () => {
  const { encode, decode } = single({ type: "int", width: 64, min: -1, max: "9007199254740993" });
  expect(decode("0020000000000001")).toEqual({ $integer: "9007199254740993" });
  expect(() => decode("0020000000000002")).toThrow(RecordError);
  expect(() => decode("fffffffffffffffe")).toThrow(RecordError);
  expect([-1, -1n, "-1", { $integer: "-1" }].map(encode)).toEqual(Array(4).fill("f".repeat(16)));
  expect(() => encode(2 ** 53)).toThrow("exact");
});

test("a string keeps NUL and a leading BOM, and must be well formed", () => {
  const { encode, decode } = single({ type: "string", maxBytes: 6 });
  expect(decode(encode("\ufeffa\0"))).toBe("\ufeffa\0");
  expect(() => encode("\ud800")).toThrow(RecordError);
  expect(() => encode("ééé!")).toThrow("at most 6 bytes");
  for (const data of ["eda080", "e08080"]) expect(() => decode(`0003${data}000000`)).toThrow("not UTF-8");
});

test("legacy values follow C habits", () => {
  expect(["0000c07f", "000080ff"].map(legacy({ type: "float32" }).decode)).toEqual([null, null]);
  expect(legacy({ type: "boolean" }).decode("80")).toBe(true);
  const text = legacy({ type: "char", length: 3 });
  const decoded = ["", "a", "610062", "61620a", "7f0000"];
  expect(["000000", "610000", "610062", "61620a", "7f0000"].map(text.decode)).toEqual(decoded);
  expect(text.encode("610062")).toBe("610062");
});

test("a flag may be named __proto__", () => {
  const { encode, decode } = legacy({ type: "flags", bits: [{ name: "__proto__", bit: 1 }] });
  expect(JSON.stringify([decode("02"), decode("fd")])).toBe('[{"__proto__":true},{"__proto__":false}]');
  expect([decode("02"), {}].map(encode)).toEqual(["02", "00"]);
});

test.each([
  [{}, "toString is missing"],
  [{ toString: 1, extra: 2 }, '"extra"'],
  [{ toString: "1" }, "whole number"],
  [{ toString: 1.5 }, "whole number"],
  [{ toString: 16 }, "from 0 to 15"],
  [null, "must be an object"],
])("encoding %j is refused", (reading, message) => {
  const codec = compile({ encoding: "bitpacked-v1", fields: [{ name: "toString", type: "uint", width: 4 }] });
  expect(() => codec.encode(reading)).toThrow(message);
});
