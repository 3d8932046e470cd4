import { hash } from "node:crypto";
import { THERMOMETER } from "../support/client.ts";

// Every event of a measurement carries its own number, by which the load and the receiver keep their books.

export const MAX_EVENTS = 2 ** 25;
export const SECRET = `whsec_${hash("sha256", "benchmark", "base64")}`;
export const DEFINITION = {
  ...THERMOMETER,
  fields: [...THERMOMETER.fields, { name: "number", type: "uint", width: 32 }],
};

/** Devices begin with a full replay window, as those of a running fleet have. */
export const FIRST_SEQUENCE = 64;

export const rootOf = (wireId) => hash("sha256", `root ${wireId}`, "buffer");
