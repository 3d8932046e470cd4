import { DEFINITION } from "../support/numbered.ts";
import { createSpool } from "./spool.ts";

/** The harness's readings also carry a time of their own. */
export const DATED = {
  ...DEFINITION,
  fields: [...DEFINITION.fields, { name: "at", type: "uint", width: 32 }],
  time_field: { name: "at", unit: "s" },
};

/** Most readings are live, some were buffered for up to an hour, and a few come from a clock that is not set. */
export function timeOfReading(random, behindMs = 0) {
  if (random.chance(0.05)) return 0;
  return Math.floor((Date.now() - behindMs) / 1000) - (random.chance(0.2) ? random.between(1, 3600) : 0);
}

/** Checks, from what receivers got, that no device's readings leave them with an older one as the latest. */
export function watchReadingOrder(violate) {
  const dated = createSpool("dated", "device_id uuid, id uuid, at bigint, version numeric");
  return {
    dated,
    see({ id, device_id, time_source, late, resource, payload }) {
      if (!time_source) return;
      if ((time_source === "time_field") !== payload.at > 0)
        violate("reading order", `${id} has the wrong time_source`);
      if (time_source !== "time_field" || late) return;
      dated.add({ device_id, id, at: payload.at, version: resource.version });
    },
  };
}

/**
 * An older reading that is not marked late came before the first of a newer time, so it has the lower version. Further
 * readings of that time go by their sequence, which may be below the older one's.
 */
export const READING_ORDER_CHECKS = {
  "reading order": {
    "a reading has a higher version than a newer one": `
      select * from (
        select device_id, at, max(version) as version, lag(max(version)) over (partition by device_id order by at) as before
        from chaos.dated group by device_id, at) d
      where version <= before`,
  },
};
