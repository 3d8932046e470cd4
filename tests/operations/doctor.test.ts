import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import postgres from "postgres";
import { examine } from "../../src/cli/doctor/examine.ts";
import { addCell } from "../../src/db/cells/add.ts";
import { makeProbe } from "../../src/ingest/udp/probe.ts";
import { readSettings } from "../../src/platform/settings.ts";
import { deriveKeys } from "../../src/protocol/keys.ts";
import { createAuthority } from "../support/certificates.ts";
import { createEmptyDatabase } from "../support/database.ts";
import { startMailServer } from "../support/mail-server.ts";
import { freeTcpPort, freeUdpPort } from "../support/ports.ts";
import { startPostgresServer } from "../support/postgres-server.ts";
import { runWaybill, serveWaybill } from "../support/process.ts";
import { startReceiver } from "../support/receiver.ts";
import { scratchFolder } from "../support/scratch.ts";
import { until } from "../support/until.ts";
import { startWaybill, testEnv } from "../support/waybill.ts";

const envOf = (wb) => ({
  ...testEnv(wb.database.url),
  PORT: String(wb.httpPort),
  WAYBILL_UDP_PORT: String(wb.udpPort),
});

/** Each check's findings as one text, such as `failed: … Cure: …`. */
async function findings(env, diskBytes = undefined) {
  const found = {};
  function report(check, { status, text, cure }) {
    if (status === "failed" || status === "warning") expect(cure).toMatch(/\w/);
    found[check] = `${status}: ${text}${cure ? ` Cure: ${cure}` : ""}`;
  }
  await examine({ settings: readSettings(env), diskBytes, report });
  return found;
}

async function startWatched() {
  const wb = await startWaybill();
  await until(() => wb.count("heartbeats"));
  return wb;
}

test("the command says when no server runs, and beside one with an embedded database it passes", async () => {
  const env = {
    WAYBILL_DATA_DIR: scratchFolder(),
    PORT: String(freeTcpPort()),
    WAYBILL_UDP_HOST: "127.0.0.1",
    WAYBILL_UDP_PORT: String(await freeUdpPort()),
  };
  const before = await runWaybill(["doctor"], { env });
  expect(before.stdout).toMatch(/warning +Servers +No server is running.*\n +Cure: Run waybill serve/);
  expect([before.code, readdirSync(env.WAYBILL_DATA_DIR)]).toEqual([0, []]);

  await using _server = await serveWaybill(env);
  const { stdout, code } = await runWaybill(["doctor", "--disk-gb", "100"], { env });
  for (const check of [
    "Database",
    "Migrations",
    "Grants",
    "Connections",
    "Clock",
    "Disk",
    "Master key",
    "HTTP",
    "Gateway",
  ])
    expect(stdout).toMatch(new RegExp(`^ok +${check} `, "m"));
  expect(stdout).toMatch(/^(ok|warning) +UDP buffer/m);
  expect(code).toBe(0);

  const wrongKey = await runWaybill(["doctor"], { env: { ...env, WAYBILL_MASTER_KEY: "11".repeat(32) } });
  expect(wrongKey.stdout).toMatch(/failed +Master key/);
  expect(wrongKey.code).toBe(1);
});

test("its frame gets a receipt and stores nothing, and no other key's does", async () => {
  await using wb = await startWatched();
  await using mail = await startMailServer();
  await using stranger = startReceiver();
  const env = { ...envOf(wb), WAYBILL_PUBLIC_URL: wb.url, WAYBILL_SMTP_URL: mail.url() };
  expect(await findings(env)).toMatchObject({
    Gateway: expect.stringMatching(/^ok/),
    Mail: expect.stringMatching(/^ok/),
    "Public URL": expect.stringMatching(/^warning.*clear text/),
  });
  for (const table of ["workspaces", "devices", "events", "refusals"]) expect(await wb.count(table)).toBe(0);

  const udp = await wb.udp();
  udp.send(makeProbe(deriveKeys(new Uint8Array(32), 1)).frame);
  await until(() => wb.frames("unknown_credential"));
  expect(udp.replies).toEqual([]);

  const echo = await Bun.udpSocket({
    hostname: "127.0.0.1",
    socket: { data: (socket, bytes, port, address) => void socket.send(bytes, port, address) },
  });
  const misled = await findings({
    ...env,
    PORT: String(stranger.port),
    WAYBILL_UDP_PORT: String(echo.port),
    WAYBILL_PUBLIC_URL: new URL(stranger.url).origin,
    WAYBILL_SMTP_URL: mail.url().replace(/:[^:]*@/, ":hunter2@"),
  });
  echo.close();
  for (const check of ["HTTP", "Gateway", "Public URL", "Mail"]) expect(misled[check]).toStartWith("failed");
  expect(misled.Mail).not.toContain("hunter2");
});

test("it counts every cell toward the disk and the connections, and notices the clock and a lost cell", async () => {
  await using wb = await startWatched();
  await wb.createWorkspace();
  const { schema } = await addCell(wb.database.url, () => {}, 2);
  const ws = await wb.createWorkspace();
  const payload = () => crypto.getRandomValues(new Uint8Array(30_000)).toBase64();
  await ws.post("/v1/events", { events: Array.from({ length: 100 }, () => ({ type: "a.b", payload: payload() })) });

  // 4 MB in the first hour is about 100 MB a day, for the 8 days that payloads take to level off.
  const disk = async (gb) => (await findings(envOf(wb), gb && gb * 1e9)).Disk;
  expect(await disk(10)).toMatch(/^ok.* about 1\d\d MB a day.*levels off/);
  expect(await disk(1.6)).toMatch(/^warning.*full in about [45] days/);
  expect(await disk(1.2)).toMatch(/^failed.*full in about 1 day/);
  expect(await disk()).toMatch(/^warning.*--disk-gb/);
  // Under a term of ten minutes, the same 4 MB is all that came in eleven.
  const shortTerm = { ...envOf(wb), WAYBILL_PAYLOAD_RETENTION_SECONDS: "600" };
  expect((await findings(shortTerm, 10e9)).Disk).toMatch(/^ok.* about 5\d\d MB a day/);

  await wb.stepClock(10 * 60_000);
  const found = await findings({ ...envOf(wb), WAYBILL_DATABASE_CONNECTIONS: "200" });
  expect(found.Connections).toMatch(/^failed.* may open 403,/);
  expect(found.Clock).toMatch(/^failed.*(9|10) minutes ahead/);

  await wb.stop();
  await wb.sql`alter schema ${wb.sql(schema)} rename to lost`;
  expect((await findings(envOf(wb)))["Cell 2"]).toStartWith("failed");
});

test("it does not migrate", async () => {
  const database = await createEmptyDatabase();
  expect((await findings(testEnv(database.url))).Migrations).toMatch(/^warning.*waybill migrate/);
  await using sql = postgres(database.url);
  expect(await sql`select from pg_tables where schemaname = 'public'`).toHaveLength(0);
});

test("it finds a wrong password, TLS, missing privileges and a grant to the data API", async () => {
  await using server = await startPostgresServer({ certificate: createAuthority().issue("127.0.0.1") });
  const env = testEnv(server.urlOf());
  const refused = await findings(testEnv(server.urlOf({ username: "writer", password: "hunter2" })));
  expect(refused.Database).toMatch(/^failed: The database refused the password for user "writer"\. Cure: /);

  expect((await runWaybill(["migrate"], { env })).code).toBe(0);
  expect(await findings(env)).toMatchObject({
    TLS: "ok: TLS, to a private address.",
    Grants: expect.stringMatching(/^ok/),
    Servers: expect.stringContaining("No server is running"),
  });
  expect((await findings(testEnv(`${server.urlOf()}?sslmode=disable`))).TLS).toContain("Clear text");
  for (const [change, finding] of [
    ["create role anon; grant select on users to anon", /data API can reach the table users/],
    ["alter table audit owner to anon", /does not own the table audit/],
    ["alter schema public owner to anon", /can't create tables in the schema public/],
  ]) {
    await server.sql.unsafe(change);
    expect((await findings(env)).Grants).toMatch(finding);
  }
});
