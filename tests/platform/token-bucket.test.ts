import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { FULL_BUCKET, tokensDue, trySpending } from "../../src/platform/token-bucket.ts";
import { spendToken, tokensWithinReach } from "../../src/queue/token-bucket.ts";

/** The times, of those given, at which a token could be had. */
function admitted(rate, times) {
  let tokenMs = FULL_BUCKET;
  return times.filter((nowMs) => {
    const after = trySpending(tokenMs, rate, nowMs);
    tokenMs = after ?? tokenMs;
    return after !== null;
  });
}

test.each([0.3, 3, 7, 1000])(
  "at %d a second a full bucket gives exactly its burst, however long it rested",
  (perSecond) => {
    const times = [0, 86_400_000].flatMap((nowMs) => Array(50).fill(nowMs));
    expect(admitted({ perSecond, burst: 20 }, times)).toEqual([...Array(20).fill(0), ...Array(20).fill(86_400_000)]);
  },
);

test("an empty bucket gains one token in each interval, and a refusal costs nothing", () => {
  expect(admitted({ perSecond: 4, burst: 2 }, [0, 0, 0, 100, 249, 250, 250, 499, 500])).toEqual([0, 0, 250, 500]);
});

test("tokens that fall due within the lead count", () => {
  const rate = { perSecond: 100, burst: 10 };
  expect([0, 9, 10, 25].map((leadMs) => tokensDue(1010, rate, 1000, leadMs))).toEqual([0, 0, 1, 2]);
});

test("it admits what a bucket that counts its tokens does", () => {
  const gaps = fc.array(fc.nat(400), { maxLength: 200, size: "max" });
  const property = fc.property(
    fc.integer({ min: 1, max: 50 }),
    fc.integer({ min: 1, max: 10 }),
    gaps,
    (perSecond, burst, gapsMs) => {
      const times = [];
      const expected = [];
      let thousandths = burst * 1000;
      for (const gapMs of gapsMs) {
        // Multiples of 2 ms keep the count clear of the thousandth of a token that is allowed for rounding.
        times.push((times.at(-1) ?? 0) + 2 * gapMs);
        thousandths = Math.min(burst * 1000, thousandths + 2 * gapMs * perSecond);
        if (thousandths < 1000) continue;
        thousandths -= 1000;
        expected.push(times.at(-1));
      }
      expect(admitted({ perSecond, burst }, times)).toEqual(expected);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a destination's bucket holds a tenth of a second's requests, at least one, and lends 25 ms", () => {
  expect([1, 10, 200].map((perSecond) => tokensWithinReach(0, perSecond, 60_000))).toEqual([1, 1, 25]);
  const tokenMs = spendToken(0, 10, 60_000);
  expect([60_074, 60_075].map((nowMs) => tokensWithinReach(tokenMs, 10, nowMs))).toEqual([0, 1]);
});
