import { createHash } from "node:crypto";
import { and, desc, eq, gt, type SQL, sql } from "drizzle-orm";
import type { Actor } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import type { App } from "../app.ts";
import { databaseNowMs } from "../db/connection.ts";
import { heldCredentials } from "../db/tables/shared/forms.ts";
import { newId, timeOfId } from "../events/ids.ts";
import { found, notFound } from "../platform/errors.ts";
import { DAY_MS, HOUR_MS } from "../platform/time.ts";
import { type ImportedDevice, type ImportResult, importInto } from "./import.ts";

// An import in the console keeps its credentials for the person who made it, so that neither leaving a page nor
// signing out loses them. They are sealed as the devices' root secrets are.

const HELD_MS = 14 * DAY_MS;
const HELD_AFTER_DOWNLOAD_MS = HOUR_MS;
const THING = "download: it has expired, or belongs to someone else";

export type HeldImport = { id: string; devices: number; imported_at: number; downloaded: boolean; expires_at: Date };

function holderHash({ id, workspace_id }: Actor): Buffer {
  return createHash("sha256").update(`${workspace_id} ${id}`).digest();
}

function heldBy(actor: Actor, id?: string): SQL | undefined {
  return and(
    eq(heldCredentials.holder_hash, holderHash(actor)),
    id === undefined ? undefined : eq(heldCredentials.import_id, id),
    gt(heldCredentials.expires_at, sql`waybill_now()`),
  );
}

/** The credentials are committed with their devices. Gives the number of devices. */
export async function importAndHold(app: App, actor: Actor, profileId: string, file: Uint8Array): Promise<number> {
  const nowMs = await databaseNowMs(app.db);
  const shared = { holder_hash: holderHash(actor), import_id: newId(nowMs), expires_at: new Date(nowMs + HELD_MS) };
  let pages = 0;
  return importInto(app, actor, profileId, file, async (devices, tx) => {
    const page = pages++;
    const sealed_devices = app.keyring.seal(
      "import",
      actor.workspace_id,
      `${shared.import_id}/${page}`,
      JSON.stringify(devices),
    );
    await tx.insert(heldCredentials).values({ ...shared, page, devices: devices.length, sealed_devices });
  });
}

/** Newest first. */
export async function listHeldImports(app: App, actor: Actor): Promise<HeldImport[]> {
  const { import_id, downloaded, expires_at } = heldCredentials;
  const rows = await app.db
    .select({ id: import_id, downloaded, expires_at, devices: sql<number>`sum(${heldCredentials.devices})::int` })
    .from(heldCredentials)
    .where(heldBy(actor))
    .groupBy(import_id, downloaded, expires_at)
    .orderBy(desc(import_id));
  return rows.map((row) => ({ ...row, imported_at: timeOfId(row.id) }));
}

/** The first download starts the last hour, in which a failed one can be repeated or the other format fetched. */
export async function downloadHeldImport(app: App, actor: Actor, id: string): Promise<ImportResult> {
  const which = heldBy(actor, id);
  const count = await authorizedTransaction(app, actor, "admin", async ({ tx, ledger, audit }) => {
    const end = new Date(ledger.nowMs + HELD_AFTER_DOWNLOAD_MS).toISOString();
    const pages = await tx
      .update(heldCredentials)
      .set({ downloaded: true, expires_at: sql`least(${heldCredentials.expires_at}, ${end}::timestamptz)` })
      .where(which)
      .returning({ devices: heldCredentials.devices });
    if (pages.length === 0) throw notFound(THING);
    const devices = pages.reduce((sum, page) => sum + page.devices, 0);
    audit("device.credentials_downloaded", { type: "workspace", id: actor.workspace_id }, { devices });
    return pages.length;
  });
  async function* pages(): AsyncGenerator<ImportedDevice[]> {
    for (let page = 0; page < count; page++) {
      const rows = await app.db
        .select()
        .from(heldCredentials)
        .where(and(which, eq(heldCredentials.page, page)));
      const { sealed_devices } = found(rows, THING);
      yield JSON.parse(app.keyring.unseal("import", actor.workspace_id, `${id}/${page}`, sealed_devices).toString());
    }
  }
  return pages();
}
