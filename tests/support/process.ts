import { join } from "node:path";
import { scratchFolder } from "./scratch.ts";

export const PROJECT_ROOT = join(import.meta.dir, "../..");

type Env = Record<string, string | undefined>;

export type SpawnOptions = {
  /** The whole environment, apart from PATH and a data folder of its own. */
  env?: Env;
  stdin?: string;
  cwd?: string;
  /** What to run in place of this checkout's `waybill`. */
  command?: string[];
};

export type WaybillProcess = ReturnType<typeof spawnWaybill>;

/** Starts a real `waybill` process, as the leader of its own process group. */
export function spawnWaybill(args: string[], { env, stdin = "", cwd, command }: SpawnOptions = {}) {
  const child = Bun.spawn([...(command ?? [process.execPath, join(PROJECT_ROOT, "src/main.ts")]), ...args], {
    cwd: cwd ?? PROJECT_ROOT,
    env: { PATH: process.env.PATH, WAYBILL_DATA_DIR: scratchFolder(), ...env },
    stdin: new Blob([stdin]),
    stdout: "pipe",
    stderr: "pipe",
    detached: true,
  });
  const text = { stdout: "", stderr: "" };
  const read = async (name: "stdout" | "stderr") => {
    for await (const chunk of child[name].pipeThrough(new TextDecoderStream())) text[name] += chunk;
  };
  const output = () => text.stdout + text.stderr;
  let ended = false;
  // Nothing that a run started may outlive it.
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const exited = Promise.all([child.exited, read("stdout"), read("stderr")]).then(([code]) => {
    ended = true;
    process.off("exit", kill);
    return code;
  });

  /** Sends the signal and gives the exit code. */
  function stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number> {
    child.kill(signal);
    return exited;
  }

  /** Waits until `probe` gives something, and fails with the process's output if it ends first. */
  async function waitUntil<T>(probe: () => T | Promise<T>): Promise<NonNullable<T>> {
    for (;;) {
      const wasEnded = ended;
      const found = await probe();
      if (found) return found;
      if (wasEnded) throw new Error(`waybill ${args.join(" ")} ended with code ${await exited}:\n${output()}`);
      await Bun.sleep(25);
    }
  }

  return {
    pid: child.pid,
    exited,
    text,
    output,
    stop,
    waitUntil,
    waitForOutput: (pattern: RegExp) => waitUntil(() => output().match(pattern)),
    async [Symbol.asyncDispose]() {
      await stop();
    },
  };
}

/** Runs a command to its end. */
export async function runWaybill(args: string[], options?: SpawnOptions) {
  const child = spawnWaybill(args, options);
  return { code: await child.exited, ...child.text };
}

/** Starts `waybill serve` on loopback, on free ports unless `env` names some, and waits until it has started. */
export async function serveWaybill(env: Env = {}, options: SpawnOptions = {}) {
  const ports = { PORT: "0", WAYBILL_UDP_HOST: "127.0.0.1", WAYBILL_UDP_PORT: "0" };
  const child = spawnWaybill(["serve"], { ...options, env: { ...ports, ...env } });
  await child.waitForOutput(/Waybill is running/);
  const url = child.output().match(/HTTP +(\S+)/)?.[1] ?? "";
  return Object.assign(child, { url, udpPort: Number(child.output().match(/UDP +\S+:(\d+)/)?.[1]) });
}
