import { accessSync, constants, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { describeCluster } from "./cluster.ts";
import { tryLock, waitForLock, withLock } from "./file-lock.ts";
import { ensureRunning, isListening, shutDown } from "./postmaster.ts";
import { routeToSocket } from "./socket.ts";

const WATCH_INTERVAL_MS = 1000;

export type EmbeddedPostgres = { url: string; stop(): Promise<void> };

export type EmbeddedOptions = {
  /** For one-off commands: share the server with a running `serve` instead of being refused. */
  attach?: boolean;
  /** Told when the server was found dead: with no error once it runs again, or with the reason why it does not. */
  onRestart?: (error?: unknown) => void;
};

/**
 * Starts the data folder's PostgreSQL, or takes over one that is running. Every process that uses the server holds
 * a shared lock, and the last one to leave stops it.
 */
export async function startEmbeddedPostgres(folder: string, options: EmbeddedOptions = {}): Promise<EmbeddedPostgres> {
  const dataDir = resolve(folder);
  makeDataDir(dataDir);
  const controlLock = join(dataDir, "control.lock");
  const usersLock = join(dataDir, "users.lock");
  using starting = new DisposableStack();

  if (!options.attach) {
    const serving = tryLock(join(dataDir, "serve.lock"), "exclusive");
    if (!serving) {
      throw new Error(`Another Waybill is using ${dataDir}. Stop it, or give this one its own WAYBILL_DATA_DIR.`);
    }
    starting.defer(serving.release);
  }
  const cluster = describeCluster(dataDir);
  const socket = routeToSocket(cluster.clusterDir);
  starting.defer(socket.close);
  const membership = await withLock(controlLock, async () => {
    await ensureRunning(cluster, socket.folder);
    return waitForLock(usersLock, "shared");
  });
  const held = starting.move();

  async function revive(): Promise<void> {
    socket.keepFresh();
    if (await isListening(socket.folder)) return;
    await withLock(controlLock, () => ensureRunning(cluster, socket.folder));
    options.onRestart?.();
  }

  let reviving: Promise<void> | undefined;
  const watch = setInterval(() => {
    reviving ??= revive()
      .catch((error: unknown) => options.onRestart?.(error))
      .finally(() => {
        reviving = undefined;
      });
  }, WATCH_INTERVAL_MS).unref();

  async function leave(): Promise<void> {
    using _released = held;
    clearInterval(watch);
    await reviving;
    await withLock(controlLock, async () => {
      membership.release();
      const alone = tryLock(usersLock, "exclusive");
      alone?.release();
      if (alone) await shutDown(cluster, socket.folder);
    });
  }

  let leaving: Promise<void> | undefined;
  return { url: socket.url, stop: () => (leaving ??= leave()) };
}

function makeDataDir(dataDir: string): void {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    accessSync(dataDir, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new Error(`The data folder ${dataDir} can't be used (${code}). Set WAYBILL_DATA_DIR to a writable folder.`);
  }
}
