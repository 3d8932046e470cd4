import { expect, test } from "bun:test";
import { runWaybill } from "../support/process.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";
import { addMember } from "./people.ts";

test("the operator deletes a workspace by command, and only with --yes", async () => {
  await using waybill = await startWaybill();
  const ws = await waybill.createWorkspace();
  const run = (...flags) =>
    runWaybill(["workspace", "delete", ws.id, ...flags], { env: testEnv(waybill.database.url) });
  const status = async () => (await ws.call("GET", "/v1/workspace")).status;

  expect(await run()).toMatchObject({ code: 1, stderr: expect.stringMatching(/"Cold chain".*--yes/) });
  expect(await status()).toBe(200);

  expect(await run("--yes")).toMatchObject({ code: 0, stdout: expect.stringContaining('Deleted "Cold chain".') });
  expect(await status()).toBe(401);
});

test("a reset takes the workspace whose member is meant", async () => {
  await using waybill = await startWaybill();
  const [own, other] = [await waybill.createWorkspace(), await waybill.createWorkspace()];
  const { email } = await addMember(waybill, own, "owner");
  const reset = ({ id }) =>
    runWaybill(["user", "reset", email, "--workspace", id], { env: testEnv(waybill.database.url) });

  expect(await reset(other)).toMatchObject({ code: 1, stderr: "waybill: There is no such user in that workspace.\n" });
  expect((await reset(own)).stdout).toContain("/login/");
});

test("the operator adds, lists and revokes a platform key by command", async () => {
  await using waybill = await startWaybill();
  const run = async (...words) =>
    (await runWaybill(["platform-key", ...words], { env: testEnv(waybill.database.url) })).stdout;
  const { id, key } = JSON.parse(await run("add", "Shop", "--role", "admin"));
  const status = async () => (await waybill.client(key).call("GET", "/v1/workspaces")).status;

  expect(await status()).toBe(200);
  expect(JSON.parse(await run("list"))).toMatchObject({ id, name: "Shop", role: "admin", hint: key.slice(-4) });
  expect(await run("revoke", id)).toContain('Revoked "Shop".');
  expect(await status()).toBe(401);
});
