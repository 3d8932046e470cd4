import { hash } from "node:crypto";

/** The load and the receiver keep their books by event number, up to this. */
export const MAX_EVENTS = 2 ** 25;

/** Devices begin with a full replay window, as those of a running fleet have. */
export const FIRST_SEQUENCE = 64;

export const rootOf = (wireId) => hash("sha256", `root ${wireId}`, "buffer");
