import type { Actor } from "../../../accounts/actor.ts";
import type { App } from "../../../app.ts";
import { selectDevice } from "../../../fleet/device-search.ts";
import type { Reading } from "../../../fleet/readings.ts";
import { type Slot, slotsOf } from "../../../fleet/slots.ts";
import { Problem } from "../../../platform/errors.ts";

/** The slots of a device's profile, which say how to show its values. None once the device is deleted. */
export async function slotsOfDevice(app: App, actor: Actor, deviceId: string): Promise<Slot[]> {
  try {
    return await slotsOf(app.db, [(await selectDevice(app.db, actor, deviceId)).profile_id]);
  } catch (error) {
    if (error instanceof Problem && error.status === 404) return [];
    throw error;
  }
}

export function slotOfReading({ slot }: Reading, slots: Slot[]): Slot[] {
  return slots.filter((each) => each.slot === (slot ?? each.slot));
}
