// Fails when the Drizzle schema has changes that no migration holds. It generates into a copy of drizzle/.
import { cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import config from "../drizzle.config.ts";

const root = join(import.meta.dir, "..");
const scratch = mkdtempSync(join(tmpdir(), "waybill-migrations-"));
try {
  const out = join(scratch, "drizzle");
  cpSync(join(root, "drizzle"), out, { recursive: true });
  const before = readdirSync(out);
  const configFile = join(scratch, "drizzle.config.json");
  await Bun.write(configFile, JSON.stringify({ ...config, out: relative(root, out) }));
  const command = [process.execPath, "x", "drizzle-kit", "generate", "--config", configFile];
  const { stdout, stderr } = Bun.spawnSync(command, { cwd: root });

  // drizzle-kit exits with 0 after some failures, so only its own words count as a pass.
  if (stdout.includes("No schema changes")) {
    console.log("The migrations match the schema.");
  } else {
    const added = readdirSync(out).find((name) => !before.includes(name));
    console.error(added ? await Bun.file(join(out, added)).text() : `${stdout}${stderr}`);
    console.error("The migrations do not match the schema. Run `npm run migration -- --name <what_changed>`.");
    process.exitCode = 1;
  }
} finally {
  rmSync(scratch, { recursive: true });
}
