import { expect, test } from "bun:test";
import * as v from "valibot";
import { readingTime } from "../../src/protocol/reading-time.ts";
import { slotDefinitionSchema } from "../../src/protocol/schema.ts";

const named = (fields) => fields.map((field, index) => ({ name: `f${index}`, ...field }));
const packed = (...fields) => ({ encoding: "bitpacked-v1", fields: named(fields) });
const legacy = (...fields) => ({ encoding: "legacy-le-v1", fields: named(fields) });
const flags = (...bits) => legacy({ type: "flags", bits: bits.map(([name, bit]) => ({ name, bit })) });
const bytes = (...sizes) => packed(...sizes.map((maxBytes) => ({ type: "bytes", maxBytes })));
const timed = (unit) => ({ ...packed({ type: "uint", width: 48 }), time_field: { name: "f0", unit } });
const bit = { type: "boolean" };

test.each([
  ["1 to 128", packed()],
  ["1 to 128", packed(...Array(129).fill(bit))],
  ["used twice", packed(bit, { ...bit, name: "f0" })],
  ["can't be named", packed({ ...bit, name: "__proto__" })],
  ["letters, digits", packed({ ...bit, name: "a\n" })],
  ["width", packed({ ...bit, width: 1 })],
  ["int32", packed({ type: "int32" })],
  ["1 to 64", packed({ type: "uint", width: 1.5 })],
  ["1 to 64", packed({ type: "uint", width: 1e9 })],
  ["from -128 to 127", packed({ type: "int", width: 8, max: 128 })],
  ["not be above", packed({ type: "uint", width: 64, min: "9007199254740993", max: "9007199254740992" })],
  ["decimal string", packed({ type: "uint", width: 64, max: 2 ** 60 })],
  ["decimal string", packed({ type: "uint", width: 64, max: "0x10" })],
  ["used twice", packed({ type: "enum", values: ["a", "a"] })],
  ["Unicode text", packed({ type: "enum", values: ["a", "\ud800"] })],
  ["one step", packed({ type: "fixed", min: 1, max: 0, precision: 1 })],
  ["above 0", packed({ type: "fixed", min: 0, max: 1, precision: 0 })],
  ["2^32", packed({ type: "fixed", min: 0, max: 2 ** 32, precision: 1 })],
  ["2^32", packed({ type: "fixed", min: -1e308, max: 1e308, precision: 1 })],
  ["1176 bytes", bytes(256, 256, 256, 256, 142)],
  ["flag name", flags(["a", 0], ["a", 1])],
  ["bit 0", flags(["a", 0], ["b", 0])],
  ["not both", { ...timed("s"), sample_interval_ms: 1 }],
  ["must name a field", { ...timed("s"), fields: named([bit]) }],
])("a definition is refused with %p", (message, definition) => {
  expect(() => v.parse(slotDefinitionSchema, definition)).toThrow(message);
});

test("definitions at the limits are accepted unchanged", () => {
  for (const definition of [
    bytes(256, 256, 256, 256, 141),
    packed(...Array(128).fill(bit)),
    packed({ type: "uint", width: 64, min: 1, max: "18446744073709551615" }),
    packed({ type: "enum", values: ["\0\n", "🌡".repeat(64)] }),
  ]) {
    expect(v.parse(slotDefinitionSchema, definition)).toEqual(definition);
  }
});

const NOW = Date.UTC(2027, 0, 1);

test("a sample interval dates earlier records back from the transaction", () => {
  const definition = { ...packed(bit), sample_interval_ms: 500 };
  expect([0, 1, 2].map((index) => readingTime(definition, {}, index, 3, NOW))).toEqual([
    { ms: NOW - 1000, source: "sample_interval" },
    { ms: NOW - 500, source: "sample_interval" },
    { ms: NOW, source: "transaction" },
  ]);
});

test("a time field is used from 2020 until five minutes ahead", () => {
  const time = (unit, f0) => readingTime(timed(unit), { f0 }, 0, 1, NOW);
  const [first, last] = [Date.UTC(2020, 0, 1), NOW + 300_000];
  expect(time("s", first / 1000)).toEqual({ ms: first, source: "time_field" });
  expect(time("ms", { $integer: String(last) })).toEqual({ ms: last, source: "time_field" });
  for (const value of [first - 1, last + 1, null, 1e300]) {
    expect(time("ms", value)).toEqual({ ms: NOW, source: "transaction" });
  }
});

test("a sample interval may be a fraction, and times stay whole milliseconds", () => {
  const definition = v.parse(slotDefinitionSchema, { ...packed(bit), sample_interval_ms: 1000 / 3 });
  expect([0, 1, 2, 3].map((index) => NOW - readingTime(definition, {}, index, 4, NOW).ms)).toEqual([1000, 667, 333, 0]);
});
