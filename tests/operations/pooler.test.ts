import { describe, expect, test } from "bun:test";
import { runWaybill, serveWaybill } from "../support/process.ts";
import { startReceiver } from "../support/receiver.ts";
import { openUdp } from "../support/udp.ts";
import { testEnv } from "../support/waybill.ts";
import { pgbouncerProgram, startPgBouncer } from "./pgbouncer.ts";
import { expectDeliveries } from "./traffic.ts";

describe.skipIf(!pgbouncerProgram)("behind PgBouncer (skipped where it is not installed)", () => {
  test("session mode carries readings and events, for a database owner with no special rights", async () => {
    await using pooler = await startPgBouncer("session");
    await using receiver = startReceiver();
    await using server = await serveWaybill(testEnv(pooler.url));
    using udp = await openUdp(server.udpPort);
    await expectDeliveries(server, receiver, udp);
  });

  test.each(["transaction", "statement"])("%s mode is refused with the remedy", async (mode) => {
    await using pooler = await startPgBouncer(mode);
    // The second run meets backends that the first has used.
    for (const _run of [1, 2]) {
      const { code, stderr } = await runWaybill(["migrate"], { env: testEnv(pooler.url) });
      expect(stderr).toContain("Set the pooler to session mode");
      expect(code).toBe(1);
    }
  });
});
