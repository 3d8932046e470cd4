import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string" },
    skip: { type: "string", multiple: true, default: [] },
    quick: { type: "boolean", default: false },
    profile: { type: "string" },
    help: { type: "boolean", default: false },
  },
});

export const options = { ...values, runs: Number(values.runs ?? (values.quick ? 1 : 3)), rows: positionals };
if (!Number.isInteger(options.runs) || options.runs < 1) throw new Error("--runs takes a whole number from 1.");

/** A size, or a twentieth of it in a quick run. */
export const scaled = (size) => (options.quick ? Math.ceil(size / 20) : size);

/** A timed window, and what runs before it unmeasured. */
export const WINDOW_MS = options.quick ? 1000 : 4000;
export const WARM_UP_MS = options.quick ? 500 : 1500;

/** The deliveries in the larger of the two histories. */
export const LARGE_HISTORY = options.quick ? 1_000_000 : 10_000_000;
