import { describe, expect, test } from "bun:test";
import { runWaybill } from "../support/process.ts";
import { pgbouncerProgram, startPgBouncer } from "./pgbouncer.ts";

const WAYBILL_MASTER_KEY = "ab".repeat(32);

describe.skipIf(!pgbouncerProgram)("behind PgBouncer (skipped where it is not installed)", () => {
  test.each(["transaction", "statement"])("%s mode is refused with the remedy", async (mode) => {
    await using pooler = await startPgBouncer(mode);
    // The second run meets backends that the first has used.
    for (const _run of [1, 2]) {
      const { code, stderr } = await runWaybill(["migrate"], { env: { DATABASE_URL: pooler.url, WAYBILL_MASTER_KEY } });
      expect(stderr).toContain("Set the pooler to session mode");
      expect(code).toBe(1);
    }
  });
});
