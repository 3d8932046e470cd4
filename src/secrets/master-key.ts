import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "../db/connection.ts";
import { flush, renameDurably } from "../db/embedded/durable-rename.ts";
import { withLock } from "../db/embedded/file-lock.ts";
import { StartupError } from "../platform/errors.ts";
import { type Keyring, openKeyring, rewrapKeyring } from "./keyring.ts";

export const MASTER_KEY_FORM = /^[0-9a-f]{64}$/i;

export function masterKeyPath(dataDir: string): string {
  return join(dataDir, "master.key");
}

/** A new key is on disk here before the database depends on it, so no crash can lose the one key that fits. */
function pendingKeyPath(dataDir: string): string {
  return join(dataDir, "master.key.new");
}

function readKey(path: string): string {
  const key = readFileSync(path, "utf8").trim();
  if (!MASTER_KEY_FORM.test(key)) throw new StartupError(`${path} does not hold 64 hex digits.`);
  return key;
}

function writePendingKey(dataDir: string): string {
  const key = randomBytes(32).toString("hex");
  writeFileSync(pendingKeyPath(dataDir), `${key}\n`, { mode: 0o600 });
  flush(pendingKeyPath(dataDir));
  flush(dataDir);
  return key;
}

/** Opens the keyring with the data folder's key. It makes the first key, and finishes an interrupted rotation. */
export function openWithStoredKey(db: Database, dataDir: string): Promise<Keyring> {
  const [current, pending] = [masterKeyPath(dataDir), pendingKeyPath(dataDir)];
  return withLock(join(dataDir, "master-key.lock"), async () => {
    if (!existsSync(current) && !existsSync(pending)) writePendingKey(dataDir);
    for (const path of [current, pending].filter((candidate) => existsSync(candidate))) {
      try {
        const keyring = await openKeyring(db, readKey(path));
        if (path === pending) renameDurably(pending, current);
        return keyring;
      } catch (error) {
        if (!(error instanceof StartupError)) throw error;
      }
    }
    throw new StartupError(
      `The master key in ${current} is missing or does not fit this database. Restore it, or set WAYBILL_MASTER_KEY.`,
    );
  });
}

export function rotateStoredKey(db: Database, dataDir: string): Promise<void> {
  return withLock(join(dataDir, "master-key.lock"), async () => {
    await rewrapKeyring(db, readKey(masterKeyPath(dataDir)), writePendingKey(dataDir));
    renameDurably(pendingKeyPath(dataDir), masterKeyPath(dataDir));
  });
}
