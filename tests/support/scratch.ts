import { spawn } from "node:child_process";
import { chmodSync, mkdtempSync } from "node:fs";
import { join } from "node:path";

// Its input closes when this process ends, however that happens. It then stops the servers left in the folder.
const JANITOR = `
  cat
  find "$0" -name postmaster.pid | while read -r file; do
    pid=$(head -n 1 "$file")
    [ -S "$(dirname "$file")/.s.PGSQL.5432" ] && kill -QUIT "$pid"
  done
  sleep 1
  rm -rf "$0"`;

let root: string | undefined;

/** A new private folder. It is removed, and any PostgreSQL in it stopped, when this process ends. */
export function scratchFolder(): string {
  if (!root) {
    root = mkdtempSync("/tmp/waybill-test-");
    // Tests that run as another user must be able to reach their own folder.
    chmodSync(root, 0o711);
    const janitor = spawn("sh", ["-c", JANITOR, root], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    janitor.unref();
    process.once("exit", () => janitor.stdin.end());
  }
  return mkdtempSync(join(root, "d"));
}
