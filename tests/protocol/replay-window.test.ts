import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { advance, digestOf, judge } from "../../src/protocol/replay-window.ts";

const digest = (sequence, variant) => digestOf(Buffer.from(`frame ${String(sequence * 2 + variant).padStart(12)}`));

test("the window agrees with a model that remembers every frame", async () => {
  const step = fc.record({
    move: fc.oneof(fc.integer({ min: -70, max: 3 }), fc.integer({ min: -3, max: 70 }), fc.constant(100_000)),
    variant: fc.nat(1),
    committed: fc.nat(9).map(Boolean),
  });
  const verdicts = new Set();
  const property = fc.property(
    fc.integer({ min: -1, max: 80 }),
    fc.array(step, { maxLength: 200, size: "max" }),
    (floor, steps) => {
      let window = { floor, highest: -1, digests: "" };
      const accepted = new Map();
      for (const { move, variant, committed } of steps) {
        const highest = Math.max(-1, ...accepted.keys());
        const sequence = Math.max(0, highest + move);
        let expected = "accept";
        if (sequence <= floor || highest - sequence >= 64) expected = "stale";
        else if (accepted.has(sequence)) expected = accepted.get(sequence) === variant ? "duplicate" : "conflict";

        expect(judge(window, sequence, digest(sequence, variant))).toBe(expected);
        verdicts.add(expected);
        if (expected !== "accept" || !committed) continue;
        accepted.set(sequence, variant);
        window = advance(window, sequence, digest(sequence, variant));
      }
    },
  );
  await fc.assert(property, { seed: 64, numRuns: 300 });
  expect(verdicts.size).toBe(4);
});

test("a frame whose tag ends in zeros still counts as seen", () => {
  const zeros = digestOf(Buffer.alloc(25));
  expect(judge(advance({ floor: -1, highest: -1, digests: "" }, 0, zeros), 0, zeros)).toBe("duplicate");
});
