import { expect } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { PROJECT_ROOT, runWaybill, spawnWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

/** A Node project made of a page's code blocks, each of which names its file in its first line. */
export async function projectOf(path, env = {}) {
  const page = await Bun.file(join(PROJECT_ROOT, path)).text();
  const cwd = scratchFolder();
  const files = {};
  for (const [, code] of page.matchAll(/^```(?:js|sql)\n(.*?)^```/gms)) {
    const [, name] = code.match(/^(?:\/\/|--) (\S+)\n/);
    files[name] = code;
    await Bun.write(join(cwd, name), code);
  }
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(PROJECT_ROOT, join(cwd, "node_modules/waybill"));
  symlinkSync(join(PROJECT_ROOT, "node_modules/postgres"), join(cwd, "node_modules/postgres"));

  return {
    page,
    files,
    start: (file, more = {}) => spawnWaybill([file], { command: ["node"], cwd, env: { ...env, ...more } }),
    /** Runs a module that prints JSON. */
    async evaluate(source) {
      const { code, stdout, stderr } = await runWaybill(["--input-type=module", "-e", source], {
        command: ["node"],
        cwd,
        env,
      });
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout || "null");
    },
  };
}
