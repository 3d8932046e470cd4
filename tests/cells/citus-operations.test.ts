import { afterAll, describe, expect, test } from "bun:test";
import { sql } from "drizzle-orm";
import { examine } from "../../src/cli/doctor/examine.ts";
import { createPartitions, dropPartition } from "../../src/db/partitions.ts";
import { storagePasses } from "../../src/maintenance/storage/job.ts";
import { CITUS_PROGRAMS } from "../support/citus.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = CITUS_PROGRAMS ? await startWaybill({ cells: "citus:1" }) : null;
afterAll(() => wb?.dispose());

describe.skipIf(!CITUS_PROGRAMS)("in a distributed cell (skipped where Citus is missing)", () => {
  test("stored bytes, the quota and doctor see the worker's tables", async () => {
    const [ws, limited] = [await wb.createWorkspace(), await wb.createWorkspace({ storage_quota_bytes: 500_000 })];
    const payload = crypto.getRandomValues(new Uint8Array(30_000)).toBase64();
    for (const each of [ws, limited])
      await each.post("/v1/events", { events: Array(25).fill({ type: "a.b", payload }) });
    await Array.fromAsync(storagePasses(await wb.app.cells.of(ws.id))());
    expect((await ws.get("/v1/workspace")).stored_bytes / 1e6).toBeCloseTo(1, 1);
    expect((await limited.call("POST", "/v1/events", { type: "a.b", payload: {} })).body.code).toBe("storage_quota");

    await until(() => wb.count("heartbeats"));
    const findings = [];
    const settings = { ...wb.app.settings, httpPort: wb.httpPort, udpPort: wb.udpPort };
    await examine({ settings, diskBytes: 100e9, report: (check, finding) => findings.push({ check, ...finding }) });
    expect(findings.filter(({ status }) => status === "failed")).toEqual([]);
    expect(findings.findLast(({ check }) => check === "Disk").text).toMatch(/^Cell 2 holds [\d.]+ MB/);
  });

  test("a partition's drop asks for no lock beside a long reader, and follows it", async () => {
    const { db } = await wb.app.cells.numbered(2);
    const events = `${db.cell.schema}.events`;
    await createPartitions(db, 7);
    await wb.sql.begin(async (reader) => {
      await reader`select pg_sleep(0.6), count(*) from ${reader(events)}`;
      const dropping = dropPartition(db, "events", 7);
      const waiters = [];
      while (Bun.peek.status(dropping) === "pending")
        waiters.push(
          ...(await reader`select mode from pg_locks where not granted and relation = ${events}::text::regclass`),
        );
      expect([await dropping, waiters.length]).toEqual(["in use", 0]);
    });
    await until(async () => (await dropPartition(db, "events", 7)) === "dropped");
  });

  test("a statement that is slow on the worker is not taken for silence", async () => {
    const { db } = await wb.app.cells.numbered(2);
    expect(await db.execute(sql`select pg_sleep(5) from waybill_cell`)).toHaveLength(1);
  });
});
