import { expect, test } from "bun:test";
import { sql } from "drizzle-orm";
import { createPartitions } from "../../src/db/partitions.ts";
import { transaction } from "../../src/db/transaction.ts";
import { startWaybill } from "../support/waybill.ts";

test("a period's partitions are made once, by callers that meet, and within a caller's transaction", async () => {
  await using waybill = await startWaybill();
  const { db } = waybill.app;
  const made = async (period) =>
    (await waybill.sql`select from pg_class where relispartition and relkind = 'r' and relname like ${`%\\_${period}`}`)
      .length;
  await Promise.all([createPartitions(db, 7), createPartitions(db, 7)]);
  expect(await made(7)).toBe(4);

  const undone = transaction(db, async (tx) => {
    await createPartitions(tx, 8);
    expect([...(await tx.execute(sql`show lock_timeout`))]).toEqual([{ lock_timeout: "10s" }]);
    throw new Error("undo");
  });
  await expect(undone).rejects.toThrow("undo");
  expect(await made(8)).toBe(0);
});
