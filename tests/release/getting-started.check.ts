import { expect, test } from "bun:test";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freeTcpPort } from "../support/ports.ts";
import { PROJECT_ROOT, spawnWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { freshClone, loopbackPorts, strangerEnv } from "./stranger.ts";

// Runs the files 0.sh, 1.sh and so on as they appear, as a reader types block after block into one terminal.
const TERMINAL = `
  set -e -o pipefail
  trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
  for ((block = 0; block < $2; block++)); do
    until [ -f "$1/$block.sh" ]; do sleep 0.05; done
    source "$1/$block.sh"
    echo "end of block $block"
  done`;

test("the commands of docs/getting-started.md print what the page shows", async () => {
  const [folder, ports] = [scratchFolder(), await loopbackPorts()];
  const moved = { 8080: ports.PORT, 8081: ports.WAYBILL_UDP_PORT, 9000: freeTcpPort() };
  const page = (await Bun.file(join(PROJECT_ROOT, "docs/getting-started.md")).text())
    .replace(/\b(8080|8081|9000)\b/g, (port) => moved[port])
    .replaceAll("[::]", "127.0.0.1");
  const blocks = [...page.matchAll(/^```(sh|text)\n(.*?)^```/gms)].map(([, kind, body]) => ({ kind, body }));
  const commandCount = blocks.filter(({ kind }) => kind === "sh").length;
  expect(commandCount).toBeGreaterThan(5);

  const env = strangerEnv({ ...ports, npm_config_prefix: folder, XDG_STATE_HOME: folder });
  env.PATH = `${folder}/bin:${env.PATH}`;
  const command = ["bash", "-c", TERMINAL, "terminal", folder, String(commandCount)];
  const terminal = spawnWaybill([], { command, env, cwd: await freshClone() });
  const shows = terminal.waitForOutput;
  // A step that never ends is cut short, so that the failure shows the terminal.
  const impatience = setTimeout(() => process.kill(-terminal.pid, "SIGKILL"), 300_000);
  let typed = 0;
  for (const { kind, body } of blocks) {
    impatience.refresh();
    if (kind === "sh") {
      writeFileSync(join(folder, "draft"), body);
      renameSync(join(folder, "draft"), join(folder, `${typed}.sh`));
      await shows(new RegExp(`end of block ${typed++}\n`));
    } else {
      for (const line of body.split("\n")) await shows(new RegExp(line.split("…").map(RegExp.escape).join(".*")));
    }
  }
  expect(await terminal.exited).toBe(0);
  clearTimeout(impatience);
}, 420_000);
