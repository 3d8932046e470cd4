import { expect, test } from "bun:test";
import { admit, newAllowance } from "../../../src/ingest/udp/allowance.ts";

const RATE = { perSecond: 50, burst: 200 };
const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const admitted = (allowance, sequences, nowMs) =>
  sequences.filter((sequence) => admit(allowance, sequence, RATE, nowMs).match(/^(new|copy)$/)).length;

test("a device gets its burst, then its rate", () => {
  const allowance = newAllowance(-1);
  expect(admitted(allowance, range(0, 300), 1000)).toBe(200);
  expect(admitted(allowance, range(200, 300), 2000)).toBe(50);
});

test("sending in falling order is charged all the same", () => {
  const sequences = range(0, 10).flatMap((block) => range(block * 50, block * 50 + 50).reverse());
  expect(admitted(newAllowance(-1), sequences, 1000)).toBe(200);
});

test("replays, recent or old, take nothing from the allowance", () => {
  const allowance = newAllowance(4999);
  const replayed = range(0, 50).reduce((sum) => sum + admitted(allowance, range(0, 5000), 1000), 0);
  expect(replayed).toBe(200 + 64 * 32);
  expect(admitted(allowance, range(5000, 5300), 1000)).toBe(200);
});

test("copies of one sequence don't limit another's", () => {
  const allowance = newAllowance(-1);
  expect(admitted(allowance, [0, 1, ...Array(100).fill(0)], 1000)).toBe(34);
  expect(admit(allowance, 0, RATE, 1000)).toBe("too_many_copies");
  expect(admit(allowance, 1, RATE, 1000)).toBe("copy");
});
