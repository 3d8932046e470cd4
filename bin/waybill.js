#!/usr/bin/env node
// Runs Waybill on the Bun that was installed with it, so that users need only Node.
import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { RUNTIME_ENV } from "./runtime-env.js";

const SMALLEST_RUNTIME_BYTES = 1_000_000;

function findBun() {
  const manifest = createRequire(import.meta.url).resolve("bun/package.json");
  // Bun's install script moves the runtime here. With scripts off this is a stub, and the runtime has not moved.
  const moved = join(dirname(manifest), "bin/bun.exe");
  if (statSync(moved, { throwIfNoEntry: false })?.size > SMALLEST_RUNTIME_BYTES) return moved;
  const platform = `${process.platform}-${process.arch === "arm64" ? "aarch64" : process.arch}`;
  return createRequire(manifest).resolve(`@oven/bun-${platform}/bin/bun`);
}

function fail(error) {
  const [reason] = error.message.split("\n");
  console.error(`waybill: Bun can't be started (${reason}). Install again with optional dependencies on.`);
  process.exit(1);
}

function run() {
  const own = (path) => fileURLToPath(new URL(path, import.meta.url));
  // The working folder may be another project, whose .env and bunfig.toml are not meant for Waybill.
  const flags = ["--no-env-file", `--config=${own("../bunfig.toml")}`, `--preload=${own("follow-launcher.js")}`];
  const child = spawn(findBun(), [...flags, own("../src/main.ts"), ...process.argv.slice(2)], {
    stdio: "inherit",
    env: { ...RUNTIME_ENV, ...process.env },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

try {
  run();
} catch (error) {
  fail(error);
}
