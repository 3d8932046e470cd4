import { afterAll, expect, test } from "bun:test";
import * as fc from "fast-check";
import { sampleReading } from "../../src/cli/send/sample-reading.ts";
import { compileCodec } from "../../src/protocol/codec.ts";
import { generateSecret } from "../../src/protocol/signature.ts";
import { slots } from "../protocol/arbitrary-slots.ts";
import { countReadings } from "../support/history.ts";
import { runWaybill, spawnWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startWaybill } from "../support/waybill.ts";
import { DOWN, startRelay } from "./relay.ts";
import { NUMBERED, provision } from "./setup.ts";
import { postSigned } from "./signed-request.ts";

const waybill = await startWaybill();
afterAll(waybill.dispose);
const address = ["--url", waybill.url, "--gateway", `127.0.0.1:${waybill.udpPort}`];

async function sender() {
  const device = await provision(waybill);
  const { wire_id, root_secret, bootstrap_token } = device.options.credential;
  const env = { HOME: scratchFolder(), WAYBILL_CREDENTIAL: `${wire_id}:${root_secret}:${bootstrap_token}` };
  const send = (args, stdin = "") =>
    runWaybill(["send", ...address, "--schema", JSON.stringify(NUMBERED), ...args], { env, stdin });
  return { ...device, send };
}

test("send works the first time and again, with a made-up reading, an argument or standard input", async () => {
  const { send, stored } = await sender();
  expect(await send([])).toMatchObject({ code: 0, stdout: expect.stringContaining("committed: sequence 0") });
  expect(JSON.parse((await send(["--json", '[{"n":1},{"n":2}]'])).stdout)).toMatchObject({ sequence: 1, readings: 2 });
  expect(await send(["-"], '{"n":3}\r\n\n{"n":4}')).toMatchObject({ code: 0 });
  expect(await stored()).toEqual([1, 2, 3, 4, 42]);
});

test("send can make up a reading for any schema", async () => {
  const property = fc.property(slots, ({ definition }) => {
    const codec = compileCodec(definition);
    expect(codec.encode(sampleReading(definition))).toHaveLength(codec.recordBytes);
  });
  await fc.assert(property, { seed: 6 });
});

test("send exits with 1 for a mistake and with 2 for silence", async () => {
  const { send } = await sender();
  const failed = (code, text) => ({ code, stderr: expect.stringContaining(text) });
  expect(await send(['{"n":-1}'])).toMatchObject(failed(1, "n must be a whole number"));
  const badCredential = await send(["--credential", "7:not-a-secret"]);
  expect(badCredential).toMatchObject(failed(1, "--credential must be"));
  expect(badCredential.stderr).not.toContain("not-a-secret");
  expect(await send(["--slot", "3", "--attempts", "1"])).toMatchObject(failed(2, "silence"));
});

test("send --spool keeps what got no receipt for the next run", async () => {
  const { send, stored, options } = await sender();
  using dead = await startRelay(waybill.udpPort, DOWN);
  const spool = ["--spool", "--state-dir", options.stateDir];
  const first = await send([...spool, "--gateway", dead.gateway, "--wait", "0.1", '{"n":5}']);
  expect(first).toMatchObject({ code: 2, stdout: expect.stringContaining("1 pending") });
  expect(await send([...spool, "--wait", "60"])).toMatchObject({ code: 0 });
  expect(await stored()).toEqual([5]);
});

test("listen prints what Waybill signed and refuses the rest", async () => {
  await using listener = spawnWaybill(["listen", "--port", "0"]);
  const [, url, secret] = await listener.waitForOutput(/Listening on (\S+)\n.*secret: (\S+)\n/);
  const workspace = await waybill.createWorkspace();
  await workspace.createDestination({ url }, { secret });
  const { id } = await workspace.publish({ note: "\u009b2J" });
  await listener.waitForOutput(new RegExp(`204 verified: order.paid ${id}, attempt 1`));
  expect(await postSigned(url, generateSecret(), "{}")).toBe(401);
  expect(await listener.stop("SIGINT")).toBe(0);
  expect(listener.text.stdout).not.toContain("\u009b");
  expect(JSON.parse(listener.text.stdout)).toMatchObject({ id, payload: { note: "\u009b2J" } });
  expect(listener.text.stderr).toContain("1 request verified, 1 refused");
});

test("simulate reports what was stored, and reuses its devices", async () => {
  const workspace = await waybill.createWorkspace();
  const args = ["simulate", ...address, "--devices", "3", "--interval", "0.1", "--duration", "0.5"];
  let committed = 0;
  for (let run = 0; run < 2; run++) {
    const { code, stdout } = await runWaybill(args, { env: { WAYBILL_API_KEY: workspace.key } });
    expect(code).toBe(0);
    committed += Number([...stdout.matchAll(/(\d+) committed/g)].at(-1)[1]);
  }
  expect(committed).toBeGreaterThan(0);
  expect(await countReadings(workspace)).toBe(committed);
  expect((await workspace.get("/v1/devices")).data).toHaveLength(3);
  expect(await runWaybill([...args, "--api-key", "wrong"])).toMatchObject({ code: 1 });
});

test("a sample reading is dated now, if its time field is wide enough", () => {
  const timeIn = (width, unit) =>
    sampleReading({
      encoding: "bitpacked-v1",
      fields: [{ name: "at", type: "uint", width }],
      time_field: { name: "at", unit },
    }).at;
  const before = Date.now();
  expect(timeIn(48, "ms")).toBeWithin(before, Date.now() + 60_000);
  expect(timeIn(32, "s") * 1000).toBeWithin(before - 1000, Date.now() + 60_000);
  expect(timeIn(32, "ms")).toBe(42);
});
