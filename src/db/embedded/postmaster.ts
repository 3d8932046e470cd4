import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { launch } from "./account.ts";
import { type Cluster, failure, prepareCluster } from "./cluster.ts";
import { PORT, SOCKET_NAME } from "./socket.ts";

const POLL_MS = 25;
const ORPHAN_WAIT_MS = 30_000;
const EXIT_WAIT_MS = 10_000;
const MAX_LOG_BYTES = 10 * 1024 * 1024;

const SETTINGS = {
  listen_addresses: "",
  port: PORT,
  // Relative to the cluster, so the server is free of the length limit on socket paths.
  unix_socket_directories: ".",
  unix_socket_permissions: "0700",
  fsync: "on",
  synchronous_commit: "on",
  full_page_writes: "on",
  max_connections: 200,
  shared_buffers: "256MB",
  max_wal_size: "2GB",
  random_page_cost: 1.1,
  autovacuum_naptime: "10s",
  autovacuum_max_workers: 5,
  jit: "off",
  log_checkpoints: "off",
  // Statements and error details can quote payloads.
  log_min_error_statement: "panic",
  log_error_verbosity: "terse",
};

/** Only the socket proves that a server runs: the number in a pid file may since have gone to another process. */
export function isListening(socketDir: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(join(socketDir, SOCKET_NAME));
    socket.once("connect", () => {
      socket.destroy();
      resolve(true);
    });
    // Any other error, such as a full backlog, says nothing about the server.
    socket.once("error", (error: NodeJS.ErrnoException) =>
      resolve(!["ENOENT", "ECONNREFUSED"].includes(error.code ?? "")),
    );
  });
}

/** Returns when a server accepts queries, whether it was found running or had to be started. */
export async function ensureRunning(cluster: Cluster, socketDir: string): Promise<void> {
  while (await isListening(socketDir)) {
    if ((await readPidFile(cluster))?.ready) return;
    if (!existsSync(pidFile(cluster))) break;
    await Bun.sleep(POLL_MS);
  }
  const programs = await prepareCluster(cluster);
  const deadline = Date.now() + ORPHAN_WAIT_MS;
  while (!(await start(cluster, programs))) {
    // The backends of a killed server hold its shared memory until they notice, and PostgreSQL waits for that.
    const error = failure(cluster, "did not start");
    if (!error.message.includes("shared memory block") || Date.now() > deadline) throw error;
    await Bun.sleep(250);
  }
}

async function start(cluster: Cluster, programs: string): Promise<boolean> {
  const { clusterDir, logFile } = cluster;
  rmSync(pidFile(cluster), { force: true });
  rmSync(join(clusterDir, `${SOCKET_NAME}.lock`), { force: true });
  if (existsSync(logFile) && statSync(logFile).size > MAX_LOG_BYTES) renameSync(logFile, `${logFile}.old`);
  const args = Object.entries(SETTINGS).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  const server = launch({ ...cluster, program: join(programs, "postgres"), args });
  server.unref();
  // No deadline: recovery after a crash takes as long as it takes.
  while (server.exitCode === null && server.signalCode === null) {
    if ((await readPidFile(cluster))?.ready) return true;
    await Bun.sleep(POLL_MS);
  }
  return false;
}

/** A fast shutdown: sessions are ended and a checkpoint is written. */
export async function shutDown(cluster: Cluster, socketDir: string): Promise<void> {
  const server = await readPidFile(cluster);
  if (!server || !(await isListening(socketDir))) return;
  process.kill(server.pid, "SIGINT");
  while (await isListening(socketDir)) await Bun.sleep(POLL_MS);
  // The pid file is the last thing to go, and stays if the server was killed meanwhile.
  const deadline = Date.now() + EXIT_WAIT_MS;
  while (existsSync(pidFile(cluster)) && Date.now() < deadline) await Bun.sleep(POLL_MS);
}

function pidFile({ clusterDir }: Cluster): string {
  return join(clusterDir, "postmaster.pid");
}

async function readPidFile(cluster: Cluster): Promise<{ pid: number; ready: boolean } | undefined> {
  const text = await Bun.file(pidFile(cluster))
    .text()
    .catch(() => "");
  const lines = text.split("\n");
  const pid = Number(lines[0]);
  return pid > 0 ? { pid, ready: lines[7]?.trim() === "ready" } : undefined;
}
