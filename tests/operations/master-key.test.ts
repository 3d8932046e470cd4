import { expect, test } from "bun:test";
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openApp } from "../../src/app.ts";
import { DATA_STEPS } from "../../src/maintenance/upgrade/steps.ts";
import { readSettings } from "../../src/platform/settings.ts";
import { createTestDatabase } from "../support/database.ts";
import { runWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const [OLD_KEY, NEW_KEY] = ["ab".repeat(32), "cd".repeat(32)];

async function withKeyring(env, use) {
  const app = await openApp(readSettings(env), { steps: DATA_STEPS, attach: true });
  try {
    return await use(app.keyring);
  } finally {
    await app.close();
  }
}

const seal = (keyring) => keyring.seal("root", "workspace", 1, "secret");
const opens = (env, sealed) => withKeyring(env, (keyring) => keyring.unseal("root", "workspace", 1, sealed).toString());

test("after a rotation the new key opens the old secrets, and the old key stops the start", async () => {
  const { url, drop } = await createTestDatabase();
  const env = { DATABASE_URL: url, WAYBILL_MASTER_KEY: OLD_KEY };
  const sealed = await withKeyring(env, seal);

  expect((await runWaybill(["master-key", "rotate"], { env })).stderr).toContain("--key-stdin");
  expect((await runWaybill(["master-key", "rotate", "--key-stdin"], { env, stdin: "abc" })).stderr).toContain("64 hex");
  const rotation = await runWaybill(["master-key", "rotate", "--key-stdin"], { env, stdin: `${NEW_KEY}\n` });
  expect(rotation).toEqual({ code: 0, stdout: expect.not.stringContaining(NEW_KEY), stderr: "" });

  expect(await opens({ ...env, WAYBILL_MASTER_KEY: NEW_KEY }, sealed)).toBe("secret");
  await expect(opens(env, sealed)).rejects.toThrow("does not fit this database");
  await drop();
});

test("the data folder's key is rotated in place, and a crash at either step loses nothing", async () => {
  const env = { WAYBILL_DATA_DIR: scratchFolder() };
  const path = join(env.WAYBILL_DATA_DIR, "master.key");
  await withKeyring(env, async (keyring) => {
    const sealed = seal(keyring);
    const oldKey = readFileSync(path, "utf8");

    // The new key was written, and the database had not changed yet.
    writeFileSync(`${path}.new`, NEW_KEY, { mode: 0o600 });
    expect(await opens(env, sealed)).toBe("secret");

    expect((await runWaybill(["master-key", "rotate"], { env })).code).toBe(0);
    expect(readFileSync(path, "utf8")).not.toBe(oldKey);
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(await opens(env, sealed)).toBe("secret");

    // The database had changed, and the file had not been renamed yet.
    renameSync(path, `${path}.new`);
    writeFileSync(path, oldKey);
    expect(await opens(env, sealed)).toBe("secret");
    expect(existsSync(`${path}.new`)).toBe(false);

    writeFileSync(path, oldKey);
    await expect(opens(env, sealed)).rejects.toThrow(`${path} is missing or does not fit`);
  });
});
