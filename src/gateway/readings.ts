import { makeEvent, type NewEvent, READING_TYPE } from "../deliveries/event.ts";
import { readingEventId } from "../platform/ids.ts";
import type { Values } from "../protocol/codec.ts";
import { readingTime } from "../protocol/reading-time.ts";
import type { Arrival } from "./arrival.ts";
import type { DeviceState } from "./device-state.ts";
import type { Slot } from "./senders.ts";

/** Follows the device's own order, across rotations too. */
function resourceVersion(generation: number, sequence: number, batchIndex: number): unknown {
  const inGeneration = sequence * 256 + batchIndex;
  const version = generation * 2 ** 40 + inGeneration;
  if (Number.isSafeInteger(version)) return version;
  return JSON.rawJSON(String((BigInt(generation) << 40n) + BigInt(inGeneration)));
}

/** One event for each of a frame's records. The first has the ID `frameId`, which is also their correlation ID. */
export function readingEvents(
  { header, sender }: Arrival,
  { slot, records }: { slot: Slot; records: Values[] },
  device: DeviceState,
  frameId: string,
  nowMs: number,
): NewEvent[] {
  return records.map((values, index) => {
    const time = readingTime(slot.definition, values, index, records.length, nowMs);
    return makeEvent({
      id: index === 0 ? frameId : readingEventId(frameId, index),
      workspace_id: sender.profile.workspace_id,
      protocol: "secure-v2",
      type: READING_TYPE,
      timeMs: Math.round(time.ms),
      payload: values,
      device,
      resource: { type: "device", id: device.id, version: resourceVersion(device.generation, header.sequence, index) },
      correlation_id: frameId,
      origin: { wire_id: header.wireId, sequence: header.sequence, slot: header.slot, time_source: time.source },
    });
  });
}
