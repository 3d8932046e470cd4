import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../support/scratch.ts";

test("a log that has no room ends nothing, and goes on once it has", async () => {
  const file = join(scratchFolder(), "log");
  const script = `
    import { truncateSync } from "node:fs";
    import { createLog } from ${JSON.stringify(join(import.meta.dirname, "../../src/platform/log.ts"))};
    const log = createLog("info");
    for (let line = 0; line < 500; line++) log.warn("x".repeat(1000));
    truncateSync(${JSON.stringify(file)});
    log.info("room again");`;
  const shell = 'trap "" XFSZ; ulimit -f 200; exec "$@" 2>>"$0"';
  expect(await Bun.spawn(["sh", "-c", shell, file, process.execPath, "--eval", script]).exited).toBe(0);
  expect(JSON.parse(readFileSync(file, "utf8"))).toMatchObject({ level: "info", msg: "room again" });
});
