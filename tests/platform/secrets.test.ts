import { expect, test } from "bun:test";
import { sql } from "drizzle-orm";
import { startWaybill } from "../support/waybill.ts";

test("a failed query is logged by its code, without its parameters", async () => {
  await using wb = await startWaybill();
  const err = await wb.app.db.execute(sql`select ${"whsec_hidden\n    at line two"}::int`).catch((error) => error);
  wb.app.log.warn({ err }, "failed");
  const line = wb.logs.find(({ msg }) => msg === "failed");
  expect(line.err.code).toBe("22P02");
  expect(JSON.stringify(line)).not.toMatch(/hidden|line two/);
});

test("a sealed secret opens only in its own row", async () => {
  await using wb = await startWaybill();
  const { keyring } = wb.app;
  const sealed = keyring.seal("root", "workspace", 1, "secret");
  expect(keyring.unseal("root", "workspace", 1, sealed).toString()).toBe("secret");
  expect(() => keyring.unseal("root", "workspace", 2, sealed)).toThrow();
  expect(() => keyring.unseal("root", "another", 1, sealed)).toThrow();
  expect(() => keyring.unseal("auth", "workspace", 1, sealed)).toThrow();
});
