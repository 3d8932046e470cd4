import { Database, SQLiteError } from "bun:sqlite";

export type FileLock = { release(): void };

/**
 * Takes a lock that the kernel drops when this process dies, so none is ever stale. SQLite is used only because
 * it is the runtime's one portable way to such a lock: the file stays empty.
 */
export function tryLock(path: string, mode: "shared" | "exclusive"): FileLock | undefined {
  const file = new Database(path);
  try {
    file.run("pragma journal_mode = memory");
    file.run(mode === "shared" ? "begin; select count(*) from sqlite_master" : "begin exclusive");
    return { release: () => file.close() };
  } catch (error) {
    file.close();
    if (error instanceof SQLiteError && error.code === "SQLITE_BUSY") return undefined;
    throw error;
  }
}

export async function waitForLock(path: string, mode: "shared" | "exclusive"): Promise<FileLock> {
  for (;;) {
    const lock = tryLock(path, mode);
    if (lock) return lock;
    await Bun.sleep(20 + Math.random() * 30);
  }
}

export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  const lock = await waitForLock(path, "exclusive");
  try {
    return await work();
  } finally {
    lock.release();
  }
}
