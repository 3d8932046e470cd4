import { readFileSync } from "node:fs";
import { join } from "node:path";

const folder = process.env.SECURE_V2_VECTORS;

export const noVectors = !folder;
if (noVectors) console.warn("SECURE_V2_VECTORS is not set: the Secure V2 conformance tests are skipped.");

const load = (name, absent) => (folder ? JSON.parse(readFileSync(join(folder, name), "utf8")) : absent);

export const frameVectors = load("frames.json", { vectors: [] }).vectors;
export const readingVectors = load("readings.json", []);
export const refusedVectors = load("refused-records.json", []);
