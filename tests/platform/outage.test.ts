import { expect, test } from "bun:test";
import { createLog } from "../../src/platform/log.ts";
import { problemOf } from "../../src/platform/outage.ts";

test("an internal error tells the caller only the ID of its line in the log", () => {
  const lines = [];
  const log = createLog("info", { write: (line) => lines.push(JSON.parse(line)) });
  const problems = [1, 2].map(() => problemOf(new TypeError("a detail"), log));
  expect(new Set(lines.map((line) => line.error_id)).size).toBe(2);
  expect(problems).toEqual(
    lines.map(({ error_id }) => ({
      status: 500,
      code: "internal",
      message: `Internal error. Search the server log for ${error_id}.`,
    })),
  );
});
