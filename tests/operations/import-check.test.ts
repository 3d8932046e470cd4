import { expect, test } from "bun:test";
import { join } from "node:path";
import { runWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

test.each([
  ["ingest/a.ts", 'import { b } from "../db/b.ts";', 0],
  ["ingest/deep/a.ts", 'import { b } from "../b.ts";', 0],
  ["db/a.ts", 'import type { B } from "../ingest/b.ts";', 1],
  ["ingest/a.ts", 'export { b } from "../dispatch/b.ts";', 1],
  ["api/a.tsx", 'await import("../server.ts");', 1],
  ["kit/a.ts", 'import "../platform/b.ts";', 1],
  ["cli/a.ts", 'import "../b.ts";', 1],
  ["misc/a.ts", "", 1],
])("the import check on %s with `%s` exits with %d", async (file, source, expected) => {
  const root = scratchFolder();
  await Bun.write(join(root, file), source);
  const { code } = await runWaybill([root], { command: [process.execPath, "scripts/check-imports.ts"] });
  expect(code).toBe(expected);
});
