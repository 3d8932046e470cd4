import { Database } from "bun:sqlite";
import { join } from "node:path";
import { spawnWaybill } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

/** Runs examples/receiver as its own process, and reads its tables from outside. */
export async function startExampleReceiver(secrets) {
  const file = join(scratchFolder(), "receiver.sqlite");
  const child = spawnWaybill([], {
    command: [process.execPath, "examples/receiver/server.ts"],
    env: { WEBHOOK_SECRETS: secrets, DATABASE_FILE: file, PORT: "0" },
  });
  const [, url] = await child.waitForOutput(/Receiving on (\S+)/);
  function query(sql) {
    using db = new Database(file, { readonly: true });
    return db.query(sql).all();
  }
  return Object.assign(child, { url, query });
}
