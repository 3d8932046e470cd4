import { type EmbeddedPostgres, startEmbeddedPostgres } from "../../src/db/embedded/server.ts";
import { scratchFolder } from "./scratch.ts";

let cluster: Promise<EmbeddedPostgres> | undefined;

/** The URL of a database in this process's one cluster, which starts on first use and ends with the process. */
export async function testClusterUrl(database = "postgres"): Promise<string> {
  cluster ??= startEmbeddedPostgres(scratchFolder());
  const url = new URL((await cluster).url);
  url.pathname = database;
  return url.href;
}

export async function stopTestCluster(): Promise<void> {
  await (await cluster)?.stop();
}
