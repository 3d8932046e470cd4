import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { serveWaybill } from "../support/process.ts";
import { startRelay } from "../support/relay.ts";
import { scratchFolder } from "../support/scratch.ts";
import { until } from "../support/until.ts";
import { testEnv } from "../support/waybill.ts";

export const LEASE_MS = 3000;

/** PostgreSQL's stop can wait a minute for a stalled process's connection to finish its login. */
const START_PATIENCE_MS = 300_000;

/** What a process may log while it, or its database, is being mistreated. A deadlock is not among them. */
const OUTAGE_CODE = /^(08...|53100|57...|58030|55P03|25P03|CONNECT\w+|\w+_TIMEOUT|E(CONN\w+|PIPE))$/;

function defectsIn(output) {
  return output.split("\n").filter((line) => {
    if (!line.startsWith("{")) return false;
    const { level, err } = JSON.parse(line);
    return level === "error" || (err && !OUTAGE_CODE.test(err.code ?? ""));
  });
}

/** One Waybill process in every role, with a relay of its own to the database. `server` is null while it is down. */
export async function startNode(name, { databaseUrl, root, violate, settings }) {
  const relay = await startRelay(databaseUrl);
  const env = {
    ...testEnv(relay.url),
    WAYBILL_LEASE_SECONDS: String(LEASE_MS / 1000),
    WAYBILL_METRICS_PORT: "0",
    WAYBILL_LOG_LEVEL: "warn",
    ...settings,
  };
  const command = [process.execPath, join(root, "src/main.ts")];

  const node = {
    name,
    relay,
    /** The log of all its lives. */
    logFile: join(scratchFolder(), "log"),
    server: null,
    /** Tries again, as a supervisor would, while the database is away. */
    async start() {
      const server = await until(
        () =>
          serveWaybill(env, { command }).catch((error) => {
            if (!error.message.includes("(DATABASE_URL, ")) throw error;
          }),
        START_PATIENCE_MS,
      );
      node.server = server;
      let readTo = 0;
      const readLog = () => {
        const lines = server.text.stderr.slice(readTo, server.text.stderr.lastIndexOf("\n") + 1);
        readTo += lines.length;
        appendFileSync(node.logFile, lines);
        for (const line of defectsIn(lines)) violate("no defect logged", `${name}: ${line}`);
      };
      const reading = setInterval(readLog, 500);
      server.exited.then((code) => {
        clearInterval(reading);
        readLog();
        if (node.server !== server) return;
        node.server = null;
        violate("recovered", `${name} ended by itself with code ${code}: ${server.output().slice(-1500)}`);
      });
    },
    async end(signal) {
      const { server } = node;
      node.server = null;
      await server?.stop(signal);
    },
    signal: (signal) => node.server && process.kill(node.server.pid, signal),
    async attemptsRecorded() {
      const address = node.server.text.stdout.match(/Metrics +(\S+)/)[1];
      const metrics = await (await fetch(`http://${address}`, { signal: AbortSignal.timeout(5000) })).text();
      return [...metrics.matchAll(/^waybill_attempts_total\S* (\d+)/gm)].reduce((sum, [, n]) => sum + Number(n), 0);
    },
  };
  await node.start();
  return node;
}
