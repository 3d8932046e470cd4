import { join } from "node:path";

/** Starts a file of ./processes. `call` runs one of the functions that it has given to `serveParent`. */
export async function startChild(name) {
  const waiting = new Map();
  const expect = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  let calls = 0;
  const ready = expect(calls);
  const child = Bun.spawn([process.execPath, join(import.meta.dir, "processes", `${name}.ts`)], {
    stdio: ["ignore", "inherit", "inherit"],
    ipc({ id, result, error }) {
      if (error) waiting.get(id).reject(new Error(`${name}: ${error}`));
      else waiting.get(id).resolve(result);
      waiting.delete(id);
    },
    onExit() {
      for (const { reject } of waiting.values()) reject(new Error(`The ${name} process ended.`));
    },
  });
  await ready;
  return {
    pid: child.pid,
    call(method, ...args) {
      child.send({ id: ++calls, method, args });
      return expect(calls);
    },
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await child.exited;
    },
  };
}

export function serveParent(methods) {
  process.on("disconnect", () => process.exit());
  process.on("message", async ({ id, method, args }) => {
    try {
      process.send({ id, result: await methods[method](...args) });
    } catch (error) {
      process.send({ id, error: String(error) });
    }
  });
  process.send({ id: 0 });
}
