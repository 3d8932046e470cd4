import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Account, chooseAccount, handOver, launch } from "./account.ts";
import { renameDurably } from "./durable-rename.ts";
import { findPrograms } from "./programs.ts";

export const SUPERUSER = "waybill";

export type Cluster = { dataDir: string; clusterDir: string; logFile: string; account: Account };

export function describeCluster(dataDir: string): Cluster {
  const clusterDir = join(dataDir, "postgres");
  return { dataDir, clusterDir, logFile: join(dataDir, "postgres.log"), account: chooseAccount(clusterDir) };
}

/** Makes the cluster if there is none, and gives the folder of the programs that can run it. */
export async function prepareCluster(cluster: Cluster): Promise<string> {
  const { dataDir, clusterDir, account } = cluster;
  const versionFile = join(clusterDir, "PG_VERSION");
  if (existsSync(versionFile)) {
    handOver(clusterDir, account);
    return findPrograms(dataDir, account, Number(readFileSync(versionFile, "utf8")));
  }
  if (existsSync(clusterDir) && readdirSync(clusterDir).length > 0) {
    throw new Error(`${clusterDir} holds files but is not a PostgreSQL cluster. Restore it, or move it away.`);
  }
  const programs = await findPrograms(dataDir, account, undefined);
  await createCluster(cluster, programs);
  return programs;
}

/** Builds the cluster under another name, so that an interrupted initdb never leaves half of one in place. */
export async function createCluster(cluster: Cluster, programs: string): Promise<void> {
  const { dataDir, account } = cluster;
  for (const name of readdirSync(dataDir).filter((entry) => entry.startsWith("postgres.draft-"))) {
    rmSync(join(dataDir, name), { recursive: true, force: true, maxRetries: 5 });
  }
  const draft = mkdtempSync(join(dataDir, "postgres.draft-"));
  handOver(draft, account);
  const args = ["-U", SUPERUSER, "--encoding=UTF8", "--locale=C", "--data-checksums"];
  const initdb = launch({
    ...cluster,
    clusterDir: draft,
    program: join(programs, "initdb"),
    // The socket's folder is the lock on the door: only its owner and root can reach it.
    args: [...args, "--auth-local=trust", "--auth-host=reject", "--no-instructions"],
  });
  const [code] = await once(initdb, "exit");
  if (code !== 0) throw failure(cluster, "could not be created");
  renameDurably(draft, cluster.clusterDir);
}

/** An error that quotes PostgreSQL's own last complaint. */
export function failure({ logFile }: Cluster, what: string): Error {
  const lines = readFileSync(logFile, "utf8").trim().split("\n");
  const reason = lines.findLast((line) => /FATAL|PANIC|error/.test(line)) ?? lines.at(-1);
  return new Error(`The embedded PostgreSQL ${what}: ${reason} (see ${logFile})`);
}
