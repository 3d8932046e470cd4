import { isNotNull, sql } from "drizzle-orm";
import type { App } from "../../app.ts";
import { workspaceState } from "../../db/tables/live.ts";
import { retireWorkspaceCredentials } from "../../fleet/retire.ts";
import { EVERY_DELIVERY } from "../../history/search/selection.ts";
import { deleteRange, type Group, HISTORY, PAYLOADS, REQUESTS } from "./key-ranges.ts";
import { deleteRows, MINUTE_TABLES } from "./leftovers.ts";
import { exclusively, inTurns, type Pass, whileMore } from "./pass.ts";
import { deleteReadings } from "./readings.ts";

const FLEET: Group = { devices: "id", deleted_devices: "id", refusals: "device_id" };
const GROUPS: Group[] = [{ queue: "delivery_id" }, PAYLOADS, HISTORY, REQUESTS, FLEET];
const END_OF_TIME_MS = 2 ** 48 - 1;

/** Every step can be done again, so any process may take over at any point. */
async function* purge(app: App, workspaceId: string): Pass {
  yield* whileMore(() => retireWorkspaceCredentials(app, workspaceId));
  yield* deleteReadings(app, workspaceId, { fromMs: 0, beforeMs: END_OF_TIME_MS });
  for (const group of GROUPS) yield* deleteRange(app, group, workspaceId, EVERY_DELIVERY);
  // The fleet comes again for a device that brought the highest UUID as its own, where the range ends.
  for (const table of [...MINUTE_TABLES, "lanes", ...Object.keys(FLEET)]) {
    yield* deleteRows(app, table, sql`select ctid from ${sql.raw(table)} where workspace_id = ${workspaceId}`);
  }
  // What is left is configuration, which goes with this row.
  await exclusively(app, workspaceId, (db) => db.execute(sql`delete from workspaces where id = ${workspaceId}`));
}

export async function* purgeDeletedWorkspaces(app: App): Pass {
  const deleted = await app.db
    .select({ id: workspaceState.workspace_id })
    .from(workspaceState)
    .where(isNotNull(workspaceState.deleted_at));
  yield* inTurns(deleted.map(({ id }) => purge(app, id)));
}
