import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import postgres from "postgres";
import { createCluster, describeCluster } from "../../src/db/embedded/cluster.ts";
import { packagedPrograms } from "../../src/db/embedded/programs.ts";
import { startEmbeddedPostgres } from "../../src/db/embedded/server.ts";
import { scratchFolder } from "../support/scratch.ts";

async function query(url, statement) {
  const sql = postgres(url, { max: 1 });
  try {
    return [...(await sql.unsafe(statement))];
  } finally {
    await sql.end();
  }
}

const pidFile = (dataDir) => join(dataDir, "postgres/postmaster.pid");
const serverPid = (dataDir) => Number.parseInt(readFileSync(pidFile(dataDir), "utf8"), 10);

// One cluster serves most cases, since making one takes seconds. Its path is long and awkward, under a closed parent.
const dataDir = join(scratchFolder(), "it's a folder, with: spaces é", "x".repeat(100));

test("a new cluster is durable, private and UTF-8, and replaces an interrupted one", async () => {
  mkdirSync(join(dataDir, "postgres.draft-abc/base"), { recursive: true });
  const server = await startEmbeddedPostgres(dataDir);
  const names = ["fsync", "synchronous_commit", "listen_addresses", "server_encoding"];
  const [settings] = await query(server.url, `select ${names.map((name) => `current_setting('${name}') as ${name}`)}`);
  await query(server.url, "create table kept as select 7 as n");
  await server.stop();

  expect(settings).toEqual({ fsync: "on", synchronous_commit: "on", listen_addresses: "", server_encoding: "UTF8" });
  expect(statSync(join(dataDir, "postgres")).mode & 0o777).toBe(0o700);
  expect(statSync(join(dataDir, "postgres")).uid).not.toBe(0);
  expect(readdirSync(dataDir).filter((name) => name.includes("draft"))).toEqual([]);
  expect(existsSync(pidFile(dataDir))).toBe(false);
});

test("a second server is refused, a one-off command is not, and the last to leave stops PostgreSQL", async () => {
  const server = await startEmbeddedPostgres(dataDir);
  await expect(startEmbeddedPostgres(dataDir)).rejects.toThrow("Another Waybill is using");
  await (await startEmbeddedPostgres(dataDir, { attach: true })).stop();
  expect(await query(server.url, "select n from kept")).toEqual([{ n: 7 }]);

  const command = await startEmbeddedPostgres(dataDir, { attach: true });
  await server.stop();
  expect(await query(command.url, "select n from kept")).toEqual([{ n: 7 }]);
  await command.stop();
  expect(existsSync(pidFile(dataDir))).toBe(false);
});

test("a stale pid file that names another live process neither blocks the start nor harms that process", async () => {
  const bystander = Bun.spawn(["sleep", "600"], { ...describeCluster(dataDir).account, cwd: "/" });
  writeFileSync(pidFile(dataDir), `${bystander.pid}\n${dataDir}\n1\n5432\n.\n\n1 1\nready\n`);
  const server = await startEmbeddedPostgres(dataDir);
  expect(await query(server.url, "select n from kept")).toEqual([{ n: 7 }]);
  await server.stop();
  bystander.kill("SIGKILL");
  await bystander.exited;
  expect(bystander.signalCode).toBe("SIGKILL");
});

test("a PostgreSQL that is killed is started again at the same URL", async () => {
  const restarted = Promise.withResolvers();
  const server = await startEmbeddedPostgres(dataDir, { onRestart: restarted.resolve });
  await query(server.url, "insert into kept values (8)");
  process.kill(serverPid(dataDir), "SIGKILL");
  expect(await restarted.promise).toBeUndefined();
  expect(await query(server.url, "select n from kept order by n")).toEqual([{ n: 7 }, { n: 8 }]);
  await server.stop();
});

test("the packaged programs make and run a cluster", async () => {
  const folder = scratchFolder();
  const cluster = describeCluster(folder);
  await createCluster(cluster, await packagedPrograms(folder, cluster.account));
  const server = await startEmbeddedPostgres(folder);
  await query(server.url, "do $$ begin perform 1; end $$");
  expect(await query(server.url, "show server_version")).toEqual([{ server_version: expect.stringMatching(/^18\./) }]);
  await server.stop();
});

test.each([
  ["PG_VERSION", "needs PostgreSQL 9"],
  ["notes.txt", "is not a PostgreSQL cluster"],
])("a folder with only %s is left alone, with the reason", async (file, message) => {
  const folder = scratchFolder();
  await Bun.write(join(folder, "postgres", file), "9\n");
  await expect(startEmbeddedPostgres(folder)).rejects.toThrow(message);
  expect(readdirSync(join(folder, "postgres"))).toEqual([file]);
});

test("a data folder that can't be made is named", async () => {
  const file = join(scratchFolder(), "file");
  writeFileSync(file, "");
  await expect(startEmbeddedPostgres(join(file, "data"))).rejects.toThrow("WAYBILL_DATA_DIR");
});
