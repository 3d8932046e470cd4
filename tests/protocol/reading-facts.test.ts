import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { readingFacts } from "../../src/protocol/reading-facts.ts";

const NOW = Date.UTC(2026, 5, 1);
const EARLIEST = Date.UTC(2020, 0, 1);
const definition = { encoding: "bitpacked-v1", fields: [], time_field: { name: "at", unit: "ms" } };

// These are older than the five minutes within which a new credential starts afresh.
const BUFFERED = NOW - 300_001;
const believed = fc.oneof(
  fc.integer({ min: BUFFERED - 3, max: BUFFERED }),
  fc.integer({ min: EARLIEST, max: EARLIEST + 3 }),
);
const framesWith = (time) =>
  fc.uniqueArray(
    fc.record({
      generation: fc.nat(2),
      sequence: fc.oneof(fc.nat(8), fc.constant(2 ** 32 - 1)),
      records: fc.array(fc.record({ at: time }), { minLength: 1, maxLength: 3 }),
    }),
    { selector: ({ generation, sequence }) => `${generation} ${sequence}`, maxLength: 12 },
  );

function accept(frames) {
  let order = { newest: null, topPosition: -1n, topVersion: -1n };
  return frames.flatMap((frame) => {
    const result = readingFacts({ ...frame, definition, receivedMs: NOW }, Object.freeze(order));
    order = result.order;
    const start = frame.generation * 2 ** 40 + frame.sequence * 256;
    return result.facts.map((facts, index) => ({ ...facts, position: start + index }));
  });
}

test("in any order of arrival, a newer reading is above all before it and an older one is below the newest", () => {
  const property = fc.property(framesWith(fc.oneof(believed, believed, fc.constant(0))), (frames) => {
    const readings = accept(frames);
    for (const [index, reading] of readings.entries()) {
      const before = readings.slice(0, index);
      const dated = before.filter(({ time_source }) => time_source === "time_field");
      const newestMs = Math.max(...dated.map(({ time_ms }) => time_ms));
      const newest = dated.filter(({ time_ms }) => time_ms === newestMs);
      const isDated = reading.time_source === "time_field";
      const isAbove = (others) => others.every(({ version }) => version < reading.version);

      expect(reading.version).toBeGreaterThanOrEqual(0n);
      expect(reading.late).toBe(isDated && reading.time_ms < newestMs);
      if (reading.late) expect(newest.some(({ version }) => version > reading.version)).toBe(true);
      else if (isDated && reading.time_ms > newestMs) expect(isAbove(before)).toBe(true);
      else if (before.every(({ position }) => position < reading.position)) expect(isAbove(before)).toBe(true);
      else if (isDated && newest.every(({ position }) => position < reading.position))
        expect(isAbove(newest)).toBe(true);
    }
  });
  fc.assert(property, { seed: 11, numRuns: 2000 });
});

test("an overtaken frame with the newest time goes by its sequence, and the newest stays current", () => {
  const [older, newest, overtaken] = accept([
    { generation: 0, sequence: 9, records: [{ at: NOW - 1 }, { at: NOW }] },
    { generation: 0, sequence: 8, records: [{ at: NOW }] },
  ]);
  expect([overtaken.late, overtaken.version < older.version, older.version < newest.version]).toEqual([
    false,
    true,
    true,
  ]);
});

test("a new credential's live readings are above the old one's, whichever way either clock is off", () => {
  const live = fc.integer({ min: NOW - 300_000, max: NOW + 300_000 });
  const property = fc.property(live, live, fc.boolean(), (oldMs, newMs, startsUnset) => {
    const [old, ...replaced] = accept([
      { generation: 0, sequence: 9, records: [{ at: oldMs }] },
      ...(startsUnset ? [{ generation: 1, sequence: 0, records: [{ at: 0 }] }] : []),
      { generation: 1, sequence: 1, records: [{ at: newMs }] },
    ]);
    for (const { late, version } of replaced) expect([late, version > old.version]).toEqual([false, true]);
  });
  fc.assert(property, { seed: 11, numRuns: 500 });
});

test("without a believed time, the version is the position", () => {
  const property = fc.property(framesWith(fc.constantFrom(0, null, NOW + 300_001)), (frames) => {
    for (const { version, position } of accept(frames)) expect(version).toBe(BigInt(position));
  });
  fc.assert(property, { seed: 11 });
});
