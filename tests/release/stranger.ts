import { chmodSync, existsSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { freeTcpPort, freeUdpPort } from "../support/ports.ts";
import { PROJECT_ROOT, runWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

/** The user whom root's checks become, to see what an ordinary user would. */
export const AS_ORDINARY_USER =
  process.getuid() === 0 ? ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] : [];

/** This machine's programs with Bun left out, even where it shares a folder with Node. */
function pathWithoutBun() {
  const links = scratchFolder();
  chmodSync(links, 0o755);
  for (const program of ["node", "npm", "npx"]) symlinkSync(Bun.which(program), join(links, program));
  const others = process.env.PATH.split(delimiter).filter(
    (folder) => !folder.includes("node_modules") && !existsSync(join(folder, "bun")),
  );
  return [links, ...others].join(delimiter);
}

const PATH = pathWithoutBun();

/** The environment of someone who has only Node and npm. It keeps the machine's registry and certificate settings. */
export function strangerEnv(extra = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(WAYBILL_|UPSTASH_|DATABASE_URL$|npm_(package|lifecycle|command|config_local_prefix))/.test(name),
  );
  return { ...Object.fromEntries(inherited), PATH, ...extra };
}

export async function loopbackPorts() {
  return { PORT: String(freeTcpPort()), WAYBILL_UDP_HOST: "127.0.0.1", WAYBILL_UDP_PORT: String(await freeUdpPort()) };
}

/** Runs a command that must succeed, and gives its output. */
export async function run(cwd, ...command) {
  const { code, stdout, stderr } = await runWaybill([], { command, cwd, env: strangerEnv() });
  if (code !== 0) throw new Error(`${command.join(" ")} ended with code ${code}:\n${stdout}${stderr}`);
  return stdout.trim();
}

/** A clone of the last commit, with nothing installed. */
export async function freshClone() {
  const clone = join(scratchFolder(), "waybill");
  await run(PROJECT_ROOT, "git", "clone", "--quiet", PROJECT_ROOT, clone);
  return clone;
}

/** A folder that the ordinary user may read, or with 0o777 also write. */
export function openFolder(mode = 0o755) {
  const folder = scratchFolder();
  chmodSync(folder, mode);
  return folder;
}
