import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { closeSync, lchownSync, openSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** The user that PostgreSQL runs as. Undefined means this process's own, which is possible for anyone but root. */
export type Account = { uid: number; gid: number } | undefined;

export function chooseAccount(clusterDir: string): Account {
  if (process.getuid?.() !== 0) return undefined;
  const owner = statSync(clusterDir, { throwIfNoEntry: false });
  if (owner && owner.uid !== 0) return { uid: owner.uid, gid: owner.gid };
  for (const name of ["postgres", "nobody"]) {
    const [uid, gid] = ["-u", "-g"].map((flag) => Number(spawnSync("/usr/bin/id", [flag, name]).stdout));
    if (uid && gid) return { uid, gid };
  }
  throw new Error('PostgreSQL does not run as root, and this machine has no "postgres" or "nobody" user to run it as.');
}

/** Also repairs a cluster that root has copied back from a backup. */
export function handOver(folder: string, account: Account): void {
  if (!account || statSync(folder).uid === account.uid) return;
  for (const entry of [...readdirSync(folder, { recursive: true, encoding: "utf8" }), "."]) {
    lchownSync(join(folder, entry), account.uid, account.gid);
  }
}

type Launch = { program: string; args: string[]; clusterDir: string; logFile: string; account: Account };

/** Starts initdb or postgres in a session of its own, out of reach of the terminal's Ctrl-C and of our secrets. */
export function launch({ program, args, clusterDir, logFile, account }: Launch): ChildProcess {
  const log = openSync(logFile, "a", 0o600);
  const folder = openSync(clusterDir, "r");
  // An inherited descriptor reaches the cluster through parents, such as /root, that stay closed to the account.
  const path = account && process.platform === "linux" ? "/proc/self/fd/3" : clusterDir;
  try {
    return spawn(program, ["-D", path, ...args], {
      ...account,
      cwd: "/",
      detached: true,
      env: { PATH: "/usr/bin:/bin", LC_ALL: "C", TZ: "UTC" },
      stdio: ["ignore", log, log, folder],
    });
  } finally {
    closeSync(log);
    closeSync(folder);
  }
}
