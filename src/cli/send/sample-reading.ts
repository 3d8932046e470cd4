import type { Reading } from "../../kit/device.ts";
import { compileCodec } from "../../protocol/codec.ts";
import { integerRange } from "../../protocol/packed-numbers.ts";
import type { LegacyField, PackedField, SlotDefinition } from "../../protocol/schema.ts";

function sampleValue(field: PackedField | LegacyField): unknown {
  switch (field.type) {
    case "boolean":
      return true;
    case "uint":
    case "int":
    case "bitset": {
      const { min, max } = integerRange(field);
      const value = 42n < min ? min : 42n > max ? max : 42n;
      return field.width > 32 ? value.toString() : Number(value);
    }
    case "uint8":
    case "int32":
      return 42;
    case "float16":
    case "float32":
    case "float64":
      return 21.5;
    case "fixed":
      return field.min / 2 + field.max / 2;
    case "enum":
      return field.values[0];
    case "string":
      return "hello".slice(0, field.maxBytes);
    case "char":
      return "hello".slice(0, field.length);
    case "bytes":
      return { $bytes: "2a" };
    case "flags":
      return {};
  }
}

/** A reading that fits the slot, for a first try without a sensor. */
export function sampleReading(definition: SlotDefinition): Reading {
  const { fields, time_field } = definition;
  const reading = Object.fromEntries(fields.map((field) => [field.name, sampleValue(field)]));
  if (!time_field) return reading;
  // Any other time would make the device's diagnosis report a wrong clock.
  const dated = { ...reading, [time_field.name]: Math.floor(Date.now() / (time_field.unit === "s" ? 1000 : 1)) };
  try {
    compileCodec(definition).encode(dated);
    return dated;
  } catch {
    // The field is too narrow for the present time, which the diagnosis should then report.
    return reading;
  }
}
