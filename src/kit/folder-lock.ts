import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, rmSync, symlinkSync, unlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DeviceError } from "./device-error.ts";

const CLAIM = /^owner-[0-9a-f]{12}$/;
const TRIES = 5;
/** A socket's path has at most 103 bytes on macOS, and a claim's name takes 19 of them. */
const LONGEST_FOLDER_BYTES = 84;

type Release = () => void;

/**
 * Makes the caller the folder's only owner. Node has no flock and process IDs get reused, so a claim is a listening
 * Unix socket: the kernel ends it with its process, however that dies, and containers that share the folder see it.
 */
export async function lockFolder(folder: string): Promise<Release> {
  const shortcut =
    Buffer.byteLength(folder) > LONGEST_FOLDER_BYTES ? `/tmp/waybill-${randomBytes(8).toString("hex")}` : undefined;
  if (shortcut) symlinkSync(folder, shortcut);
  try {
    for (let tries = 0; tries < TRIES; tries++) {
      const release = await claim(folder, shortcut ?? folder);
      if (release) return release;
      // Two claims made at the same moment both give way.
      await sleep(10 + Math.random() * 50);
    }
  } finally {
    if (shortcut) unlinkSync(shortcut);
  }
  throw new DeviceError("in_use", `Another client is using ${folder}. A counter can have only one owner.`);
}

/** Claims first and looks for rivals second, so that of any two claimants at least one sees the other. */
async function claim(folder: string, socketFolder: string): Promise<Release | undefined> {
  const own = `owner-${randomBytes(6).toString("hex")}`;
  const server = createServer((connection) => connection.destroy());
  await once(server.listen(join(socketFolder, own)).unref(), "listening");
  const release = (): void => {
    server.close();
    rmSync(join(folder, own), { force: true });
  };

  const claims = readdirSync(folder).filter((name) => CLAIM.test(name));
  const rivals = claims.filter((name) => name !== own);
  const alive = await Promise.all(rivals.map((name) => isAlive(join(socketFolder, name))));
  if (alive.includes(true) || !claims.includes(own)) {
    release();
    return undefined;
  }
  for (const name of rivals) rmSync(join(folder, name), { force: true });
  return release;
}

function isAlive(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = connect(socketPath, () => {
      probe.destroy();
      resolve(true);
    });
    probe.on("error", ({ code }: NodeJS.ErrnoException) => resolve(code !== "ECONNREFUSED" && code !== "ENOENT"));
  });
}
