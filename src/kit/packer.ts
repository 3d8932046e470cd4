import { compileCodec, decodePlaintext, encodePlaintext, MAX_BATCH_RECORDS, type Values } from "../protocol/codec.ts";
import { FRAME_OVERHEAD_BYTES } from "../protocol/frame.ts";
import { DeviceError } from "./device-error.ts";
import type { CheckedOptions } from "./options.ts";

/** Values by field name. */
export type Reading = Readonly<Record<string, unknown>>;

/** What one frame carries, before it has a sequence. */
export type Parcel = { slot: number; batch: boolean; plaintext: Uint8Array };

export type Packer = {
  /** Encodes every reading before it returns any parcel, so one bad value sends nothing. */
  pack(readings: readonly Reading[], asBatch: boolean, slot?: number): Parcel[];
  /** Null when the parcel was packed with a definition that the client no longer has. */
  unpack(parcel: Parcel): Values[] | null;
};

export function countReadings({ batch, plaintext }: Parcel): number {
  return batch ? (plaintext[0] ?? 0) : 1;
}

export function createPacker({ slots, maxFrameBytes }: Pick<CheckedOptions, "slots" | "maxFrameBytes">): Packer {
  const room = maxFrameBytes - FRAME_OVERHEAD_BYTES;
  const codecs = new Map(Object.entries(slots).map(([slot, definition]) => [Number(slot), compileCodec(definition)]));
  for (const [slot, { recordBytes }] of codecs) {
    if (recordBytes > room)
      throw new DeviceError("invalid_option", `Slot ${slot}'s record does not fit maxFrameBytes.`);
  }
  const [defaultSlot = 0] = codecs.size === 1 ? codecs.keys() : [];

  return {
    pack(readings, asBatch, slot = defaultSlot) {
      const codec = codecs.get(slot);
      if (!codec) throw new DeviceError("invalid_option", `slots has no definition for slot ${slot}.`);
      const perFrame = Math.max(1, Math.min(MAX_BATCH_RECORDS, Math.floor((room - 1) / codec.recordBytes)));
      if (slots[slot]?.sample_interval_ms && readings.length > perFrame) {
        throw new DeviceError(
          "invalid_option",
          `Slot ${slot} dates its readings by their place in a frame, so a split batch would get wrong times. ` +
            `Send at most ${perFrame} at once, or use a slot with a time_field.`,
        );
      }
      // The largest records leave no room for a count, and go one to a frame.
      const batch = asBatch && codec.recordBytes < room;
      const parcels: Parcel[] = [];
      for (let start = 0; start < readings.length; start += perFrame) {
        const records = readings.slice(start, start + perFrame).map(codec.encode);
        parcels.push({ slot, batch, plaintext: encodePlaintext(records, batch) });
      }
      return parcels;
    },
    unpack({ slot, batch, plaintext }) {
      const codec = codecs.get(slot);
      try {
        return codec ? decodePlaintext(codec, plaintext, batch) : null;
      } catch {
        return null;
      }
    },
  };
}
