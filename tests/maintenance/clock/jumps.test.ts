import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { observe } from "../../../src/maintenance/clock/jumps.ts";
import { DAY, HOUR, MINUTE } from "./scene.ts";

const START = Date.UTC(2030, 0, 1);
const calm = { seen_ms: START, trusted_ms: START, jumps: [], peak_ms: 0 };
const after = (state, passedMs, stepMs) => observe(state, state.seen_ms + passedMs + stepMs, passedMs, 30 * DAY);

test("a gap that the process measured is no jump", () => {
  expect(after(calm, 5 * HOUR, 0)).toMatchObject({ stepMs: 0, state: { trusted_ms: START + 5 * HOUR, jumps: [] } });
});

test("a small step back is believed at once, and rewinds", () => {
  const { state, rewind } = after(calm, 1000, -20_000);
  expect(state).toMatchObject({ trusted_ms: state.seen_ms, jumps: [] });
  expect(rewind).toEqual({ by_ms: 20_000, from_ms: 0 });
});

test("a jump that is partly corrected keeps its progress", () => {
  const { state } = after(after(calm, 0, 10 * DAY).state, 30 * MINUTE, -9 * DAY);
  expect(state.jumps).toMatchObject([{ by_ms: DAY, believe_at_ms: START + HOUR }]);
});

test("within an hour no series of jumps moves the trusted time, and an hour later it is the clock's", () => {
  const steps = fc.array(fc.integer({ min: -50_000, max: 50_000 }), { minLength: 1, maxLength: 30 });
  const property = fc.property(steps, (series) => {
    let state = calm;
    for (const step of series) state = after(state, MINUTE, step * 2 * MINUTE).state;
    expect(state.trusted_ms).toBe(START + series.length * MINUTE);
    ({ state } = after(state, HOUR, 0));
    expect(state).toMatchObject({ trusted_ms: state.seen_ms, jumps: [] });
  });
  fc.assert(property, { seed: 11 });
});
