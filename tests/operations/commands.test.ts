import { expect, test } from "bun:test";
import { join } from "node:path";
import { resetPassword } from "../../src/accounts/password-changes.ts";
import { signIn } from "../../src/accounts/sign-in.ts";
import { apiClient } from "../support/client.ts";
import { createTestDatabase } from "../support/database.ts";
import { freeTcpPort } from "../support/ports.ts";
import { PROJECT_ROOT, runWaybill, serveWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";

const addUser = (email, workspace, env, stdin = "correct horse\n") =>
  runWaybill(["user", "add", email, "--workspace", workspace, "--role", "owner", "--password-stdin"], { env, stdin });

test("a workspace and a user are added while serve runs, and the set-up link is then no longer offered", async () => {
  const env = { WAYBILL_DATA_DIR: scratchFolder() };
  await using first = await serveWaybill(env);
  expect(first.text.stdout).toContain(`${first.url}/setup/`);

  const { id, api_key } = JSON.parse((await runWaybill(["workspace", "add", "Cold chain"], { env })).stdout);
  expect(JSON.parse((await runWaybill(["workspace", "list"], { env })).stdout)).toEqual({ id, name: "Cold chain" });
  expect((await addUser("admin@example.com", id, env)).stdout).toBe("Added admin@example.com as owner.\n");
  expect((await apiClient(first.url, api_key).get("/v1/audit")).data[0].action).toBe("member.added");
  expect(await first.stop("SIGINT")).toBe(0);

  await using second = await serveWaybill(env);
  expect(second.output()).not.toContain("/setup/");
});

test("an added user signs in, and a reset link sets a new password", async () => {
  await using waybill = await startWaybill();
  const env = { ...testEnv(waybill.database.url), WAYBILL_PUBLIC_URL: "https://waybill.example.com" };
  const signInWith = (password) => signIn(waybill.app, { email: "admin@example.com", password }, "127.0.0.1");
  await addUser("Admin@example.com", (await waybill.createWorkspace()).id, env, " spaces kept \n");
  expect(await signInWith(" spaces kept ")).toHaveProperty("token");

  const { stdout } = await runWaybill(["user", "reset", "ADMIN@example.com"], { env });
  const [, token] = stdout.match(/^https:\/\/waybill\.example\.com\/login\/(\S+)$/m);
  await resetPassword(waybill.app, token, { password: "another password" }, "127.0.0.1");
  expect(await signInWith("another password")).toHaveProperty("token");
});

test("each mistake gets one line that names it, with no secret, and exit code 1", async () => {
  const database = await createTestDatabase();
  const env = testEnv(database.url);
  const nobodyHome = `postgres://user:hunter2@127.0.0.1:${freeTcpPort()}/waybill`;
  const mistakes = {
    PORT: runWaybill(["serve"], { env: { PORT: "eighty" } }),
    WAYBILL_MASTER_KEY: runWaybill(["serve"], { env: { DATABASE_URL: nobodyHome } }),
    "Nothing listens at the database's address, 127.0.0.1:": runWaybill(["migrate"], { env: testEnv(nobodyHome) }),
    'has no database named "none_': runWaybill(["migrate"], { env: testEnv(database.url.replace("/test_", "/none_")) }),
    "no such workspace": addUser("admin@example.com", crypto.randomUUID(), env),
    password: addUser("admin@example.com", crypto.randomUUID(), env, "hunter2"),
    email: addUser("admin", crypto.randomUUID(), env),
    "no such user": runWaybill(["user", "reset", "nobody@example.com"], { env }),
    "unknown command": runWaybill(["xyzzy"]),
  };
  for (const [words, run] of Object.entries(mistakes)) {
    const { code, stdout, stderr } = await run;
    expect({ code, stdout, stderr }).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(`^.*${words}.*\n$`),
    });
    expect(stderr).not.toContain("hunter2");
  }
});

test("another project's .env and bunfig.toml in the working folder are ignored", async () => {
  const cwd = scratchFolder();
  await Bun.write(join(cwd, ".env"), "DATABASE_URL=mysql://another-application\n");
  await Bun.write(join(cwd, "bunfig.toml"), 'preload = ["./missing.ts"]\n');
  const env = { WAYBILL_HISTORY_RETENTION_SECONDS: "1" };
  const { stderr } = await runWaybill(["migrate"], {
    cwd,
    env,
    command: ["node", join(PROJECT_ROOT, "bin/waybill.js")],
  });
  expect(stderr).toStartWith("waybill: WAYBILL_HISTORY_RETENTION_SECONDS");
});
