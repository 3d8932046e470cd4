import { expect, test } from "bun:test";
import { backoffMs, retryAfterMs } from "../../src/queue/retry-policy.ts";

test.each([
  ["90", 90_000],
  ["0", 0],
  ["88888888888", 3_600_000],
  ["9".repeat(400), 3_600_000],
  ["Fri, 01 Jan 2027 08:02:00 GMT", 120_000],
  ["Friday, 01-Jan-27 08:02:00 GMT", 120_000],
  ["Fri Jan  1 08:02:00 2027", 120_000],
  ["Sat, 02 Jan 2027 08:00:00 GMT", 3_600_000],
  ["Fri, 01 Jan 2027 07:59:00 GMT", null],
  ["Fri, 99 Foo 2027 07:59:00 GMT", null],
  ["-5", null],
  ["12x", null],
  ["soon 2030", null],
  ["", null],
  [null, null],
])("Retry-After %j", (header, wait) => {
  expect(retryAfterMs(header, Date.parse("2027-01-01T08:00:00Z"))).toBe(wait);
});

test("the backoff grows by the multiplier, up to an hour", () => {
  const policy = { backoff_seconds: 5, multiplier: 2, jitter_seconds: 0 };
  expect([1, 2, 3, 100].map((spent) => backoffMs(policy, spent))).toEqual([5000, 10_000, 20_000, 3_600_000]);
});

test("jitter is added, never taken away", () => {
  const waits = Array.from({ length: 200 }, () =>
    backoffMs({ backoff_seconds: 0.5, multiplier: 1, jitter_seconds: 5 }, 1),
  );
  expect(Math.min(...waits)).toBeGreaterThanOrEqual(500);
  expect(Math.max(...waits)).toBeLessThanOrEqual(5500);
  expect(new Set(waits).size).toBeGreaterThan(1);
});
