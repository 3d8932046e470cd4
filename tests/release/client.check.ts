import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { runWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startWaybill } from "../support/waybill.ts";

test("a client from openapi-typescript compiles strictly, and publishes on Node", async () => {
  await using wb = await startWaybill();
  const ws = await wb.createWorkspace({ external_id: "customer-17" });
  const { key } = await wb.operator.post("/v1/platform-keys", { name: "Backend", role: "publisher" });
  const cwd = scratchFolder();
  cpSync(join(import.meta.dir, "client"), cwd, { recursive: true });
  await Bun.write(join(cwd, "openapi.json"), (await wb.client().call("GET", "/openapi.json")).text);
  async function run(...command) {
    const { code, stdout, stderr } = await runWaybill([], { command, cwd, env: process.env });
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  await run(process.execPath, "install", "--frozen-lockfile");
  await run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "waybill.ts");
  await run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "publish.ts");
  const program = `import { publish } from "./publish.js";
    console.log(JSON.stringify(await publish(...process.argv.slice(1))));`;
  const { id, ids, code } = JSON.parse(
    await run("node", "--input-type=module", "-e", program, wb.url, key, "customer-17"),
  );

  expect((await ws.get(`/v1/events/${id}`)).payload).toEqual({ total: 19.9 });
  expect((await ws.get("/v1/events?type=order.paid")).data.map((event) => event.id)).toEqual([...ids, id]);
  expect(code).toBe("invalid");
}, 180_000);
