import { DEFINITION } from "../support/numbered.ts";

/** The harness's readings also carry a time of their own. */
export const DATED = {
  ...DEFINITION,
  fields: [...DEFINITION.fields, { name: "at", type: "uint", width: 32 }],
  time_field: { name: "at", unit: "s" },
};

/** Most readings are live, some were buffered for up to an hour, and a few come from a clock that is not set. */
export function timeOfReading(random) {
  if (random.chance(0.05)) return 0;
  return Math.floor(Date.now() / 1000) - (random.chance(0.2) ? random.between(1, 3600) : 0);
}

/** Checks, from what receivers got, that no device's readings leave them with an older one as the latest. */
export function watchReadingOrder(violate) {
  const byDevice = new Map();
  return {
    see({ id, device_id, time_source, late, resource, payload }) {
      if (!time_source) return;
      if ((time_source === "time_field") !== payload.at > 0)
        violate("reading order", `${id} has the wrong time_source`);
      if (time_source !== "time_field" || late) return;
      if (!byDevice.has(device_id)) byDevice.set(device_id, new Map());
      byDevice.get(device_id).set(id, { id, at: payload.at, version: resource.version });
    },
    /** An older reading that is not marked late must have come first, so it has the lower version. */
    check() {
      for (const readings of byDevice.values()) {
        const sorted = [...readings.values()].sort((a, b) => a.version - b.version);
        const wrong = sorted.find((reading, index) => index > 0 && reading.at < sorted[index - 1].at);
        if (wrong) violate("reading order", `${wrong.id} has a higher version than a newer reading`);
      }
    },
  };
}
