import { makeEvent, type NewEvent, READING_TYPE } from "../../events/event.ts";
import { readingEventId } from "../../events/ids.ts";
import type { Values } from "../../protocol/codec.ts";
import type { ReadingFacts } from "../../protocol/reading-facts.ts";
import type { Arrival } from "./arrival.ts";
import type { DeviceState } from "./device-state.ts";

function asJsonNumber(version: bigint): unknown {
  return version <= Number.MAX_SAFE_INTEGER ? Number(version) : JSON.rawJSON(String(version));
}

/** One event for each of a frame's records. The first has the ID `frameId`, which is also their correlation ID. */
export function readingEvents(
  { header, sender }: Arrival,
  records: Values[],
  facts: ReadingFacts[],
  device: DeviceState,
  frameId: string,
): NewEvent[] {
  return facts.map(({ time_ms, time_source, received_ms, late, version }, index) =>
    makeEvent({
      id: index === 0 ? frameId : readingEventId(frameId, index),
      workspace_id: sender.profile.workspace_id,
      protocol: "secure-v2",
      type: READING_TYPE,
      timeMs: time_ms,
      payload: records[index],
      device,
      resource: { type: "device", id: device.id, version: asJsonNumber(version) },
      correlation_id: frameId,
      origin: { wire_id: header.wireId, sequence: header.sequence, slot: header.slot, time_source, late, received_ms },
    }),
  );
}
