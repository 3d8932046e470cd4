import * as fc from "fast-check";

// Each arbitrary gives a field and values that it must carry unchanged.
const field = (definition, values) => fc.record({ definition: fc.constant(definition), value: values });
const hex = (data) => Buffer.from(data).toString("hex");
const finite = { noNaN: true, noDefaultInfinity: true };

const integer = fc
  .tuple(fc.constantFrom("uint", "int", "bitset"), fc.integer({ min: 1, max: 64 }))
  .chain(([type, width]) => {
    const min = type === "int" ? -(1n << BigInt(width - 1)) : 0n;
    const values = fc.bigInt({ min, max: min + (1n << BigInt(width)) - 1n });
    return field(
      { type, width },
      values.map((value) => (width > 32 ? { $integer: String(value) } : Number(value))),
    );
  });

const fixed = fc
  .tuple(
    fc.integer({ min: -1e6, max: 1e6 }),
    fc.integer({ min: 1, max: 50 }),
    fc.integer({ min: 1, max: 1e6 }),
    fc.nat(7),
  )
  .chain(([first, step, steps, places]) => {
    const at = (code) => Number(`${first + code * step}e-${places}`);
    const definition = { type: "fixed", min: at(0), max: at(steps + 1), precision: Number(`${step}e-${places}`) };
    return field(definition, fc.nat(steps).map(at));
  });

const packed = fc.oneof(
  integer,
  fixed,
  field({ type: "boolean" }, fc.boolean()),
  field({ type: "float16" }, fc.double({ min: -65504, max: 65504, noNaN: true }).map(Math.f16round)),
  field({ type: "float32" }, fc.float(finite)),
  field({ type: "float64" }, fc.double(finite)),
  field({ type: "string", maxBytes: 24 }, fc.string({ unit: "binary", maxLength: 6 })),
  field(
    { type: "bytes", maxBytes: 5 },
    fc.uint8Array({ maxLength: 5 }).map((data) => ({ $bytes: hex(data) })),
  ),
  fc.integer({ min: 2, max: 256 }).chain((length) => {
    const values = Array.from({ length }, (_, code) => `label ${code}`);
    return field({ type: "enum", values }, fc.constantFrom(...values));
  }),
);

const flagBits = [
  { name: "high", bit: 7 },
  { name: "low", bit: 0 },
];

const legacy = fc.oneof(
  field({ type: "float32" }, fc.option(fc.float(finite))),
  field({ type: "int32" }, fc.integer()),
  field({ type: "uint8" }, fc.nat(255)),
  field({ type: "boolean" }, fc.boolean()),
  field({ type: "char", length: 8 }, fc.string({ maxLength: 8 })),
  field(
    { type: "flags", bits: flagBits },
    fc.tuple(fc.boolean(), fc.boolean()).map(([high, low]) => ({ high, low })),
  ),
);

const slotOf = (encoding, fields) =>
  fc.array(fields, { minLength: 1, maxLength: 8 }).map((list) => ({
    definition: { encoding, fields: list.map(({ definition }, index) => ({ name: `f${index}`, ...definition })) },
    reading: Object.fromEntries(list.map(({ value }, index) => [`f${index}`, value])),
  }));

export const packedSlots = slotOf("bitpacked-v1", packed);
export const slots = fc.oneof(packedSlots, slotOf("legacy-le-v1", legacy));
