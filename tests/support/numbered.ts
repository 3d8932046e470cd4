import { hash } from "node:crypto";
import { THERMOMETER } from "./client.ts";

/** In the benchmark and the fault harness every reading carries a number of its own, by which it is found again. */
export const DEFINITION = {
  ...THERMOMETER,
  fields: [...THERMOMETER.fields, { name: "number", type: "uint", width: 32 }],
};

/** All their destinations sign with this. */
export const SECRET = `whsec_${hash("sha256", "numbered", "base64")}`;
