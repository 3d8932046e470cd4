import { readBits, writeBits } from "./bits.ts";
import { expectFinite, type FieldCodec, refuse } from "./field.ts";

const view = new DataView(new ArrayBuffer(8));

const HALF_SIGN = 0x8000;
const HALF_INFINITY = 0x7c00;
/** The distance between neighbouring half-precision values, by exponent code. */
const HALF_SPACING = Array.from({ length: 31 }, (_, exponent) => (1 << Math.max(exponent - 1, 0)) / 0x100_0000);

function halfValue(code: number): number {
  const exponent = (code >> 10) & 31;
  const magnitude = ((code & 1023) + (exponent > 0 ? 1024 : 0)) * (HALF_SPACING[exponent] ?? Number.NaN);
  return code & HALF_SIGN ? -magnitude : magnitude;
}

/** The code of the nearest half-precision magnitude, ties to even. */
function halfCode(magnitude: number): number {
  const exponent = HALF_SPACING.findIndex((spacing, index) => index > 0 && magnitude < 2048 * spacing);
  const spacing = HALF_SPACING[exponent];
  if (spacing === undefined) return HALF_INFINITY;
  const steps = magnitude / spacing;
  const nearest = Math.round(steps);
  const even = nearest - steps === 0.5 ? nearest & ~1 : nearest;
  return (exponent - 1) * 1024 + even;
}

export function float16(name: string): FieldCodec {
  return {
    bits: 16,
    read: (record, position) => expectFinite(name, halfValue(readBits(record, position, 16))),
    write(record, position, value) {
      const number = expectFinite(name, value);
      const code = halfCode(Math.abs(number));
      if (code >= HALF_INFINITY) refuse(name, "is too large for a float16");
      writeBits(record, position, 16, number < 0 || Object.is(number, -0) ? code | HALF_SIGN : code);
    },
  };
}

export function float32(name: string): FieldCodec {
  return {
    bits: 32,
    read(record, position) {
      view.setUint32(0, readBits(record, position, 32));
      return expectFinite(name, view.getFloat32(0));
    },
    write(record, position, value) {
      view.setFloat32(0, expectFinite(name, value));
      if (!Number.isFinite(view.getFloat32(0))) refuse(name, "is too large for a float32");
      writeBits(record, position, 32, view.getUint32(0));
    },
  };
}

export function float64(name: string): FieldCodec {
  return {
    bits: 64,
    read(record, position) {
      view.setUint32(0, readBits(record, position, 32));
      view.setUint32(4, readBits(record, position + 32, 32));
      return expectFinite(name, view.getFloat64(0));
    },
    write(record, position, value) {
      view.setFloat64(0, expectFinite(name, value));
      writeBits(record, position, 32, view.getUint32(0));
      writeBits(record, position + 32, 32, view.getUint32(4));
    },
  };
}
