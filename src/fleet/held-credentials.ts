import { hkdfSync } from "node:crypto";
import { and, desc, eq, gt, type SQL, sql } from "drizzle-orm";
import type { Actor } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import type { App } from "../app.ts";
import { databaseNowMs } from "../db/connection.ts";
import { heldCredentials } from "../db/tables/shared/forms.ts";
import { newId, timeOfId } from "../events/ids.ts";
import { found, notFound } from "../platform/errors.ts";
import { DAY_MS, HOUR_MS } from "../platform/time.ts";
import { seal, unseal } from "../secrets/sealing.ts";
import { type ImportedDevice, type ImportResult, importInto } from "./import.ts";

// An import in the console keeps its credentials for download, so that leaving a page does not lose them. They are
// sealed under a key that comes from the session's token, of which the database holds only a hash.

/** As long as a session can last. */
const HELD_MS = 14 * DAY_MS;
const HELD_AFTER_DOWNLOAD_MS = HOUR_MS;
const THING = "download: it has expired, or belongs to another session";

/** One session in one workspace. */
export type Holder = { actor: Actor; sessionToken: string };

export type HeldImport = { id: string; devices: number; imported_at: number; downloaded: boolean; expires_at: Date };

function keysOf({ actor, sessionToken }: Holder): { holder_hash: Buffer; key: Buffer } {
  const bytes = Buffer.from(hkdfSync("sha256", sessionToken, actor.workspace_id, "held_credentials", 64));
  return { holder_hash: bytes.subarray(0, 32), key: bytes.subarray(32) };
}

function heldBy(holder: Holder, id?: string): SQL | undefined {
  return and(
    eq(heldCredentials.holder_hash, keysOf(holder).holder_hash),
    id === undefined ? undefined : eq(heldCredentials.import_id, id),
    gt(heldCredentials.expires_at, sql`waybill_now()`),
  );
}

/** The credentials are committed with their devices. Gives the number of devices. */
export async function importAndHold(app: App, holder: Holder, profileId: string, file: Uint8Array): Promise<number> {
  const { holder_hash, key } = keysOf(holder);
  const nowMs = await databaseNowMs(app.db);
  const shared = { holder_hash, import_id: newId(nowMs), expires_at: new Date(nowMs + HELD_MS) };
  let pages = 0;
  return importInto(app, holder.actor, profileId, file, async (devices, tx) => {
    const page = pages++;
    const sealed_devices = seal(key, `${shared.import_id}/${page}`, JSON.stringify(devices));
    await tx.insert(heldCredentials).values({ ...shared, page, devices: devices.length, sealed_devices });
  });
}

/** Newest first. */
export async function listHeldImports(app: App, holder: Holder): Promise<HeldImport[]> {
  const { import_id, downloaded, expires_at } = heldCredentials;
  const rows = await app.db
    .select({ id: import_id, downloaded, expires_at, devices: sql<number>`sum(${heldCredentials.devices})::int` })
    .from(heldCredentials)
    .where(heldBy(holder))
    .groupBy(import_id, downloaded, expires_at)
    .orderBy(desc(import_id));
  return rows.map((row) => ({ ...row, imported_at: timeOfId(row.id) }));
}

/** The first download starts the last hour, in which a failed one can be repeated or the other format fetched. */
export async function downloadHeldImport(app: App, holder: Holder, id: string): Promise<ImportResult> {
  const which = heldBy(holder, id);
  const count = await authorizedTransaction(app, holder.actor, "admin", async ({ tx, ledger, audit }) => {
    const end = new Date(ledger.nowMs + HELD_AFTER_DOWNLOAD_MS).toISOString();
    const pages = await tx
      .update(heldCredentials)
      .set({ downloaded: true, expires_at: sql`least(${heldCredentials.expires_at}, ${end}::timestamptz)` })
      .where(which)
      .returning({ devices: heldCredentials.devices });
    if (pages.length === 0) throw notFound(THING);
    const devices = pages.reduce((sum, page) => sum + page.devices, 0);
    audit("device.credentials_downloaded", { type: "workspace", id: holder.actor.workspace_id }, { devices });
    return pages.length;
  });
  const { key } = keysOf(holder);
  async function* pages(): AsyncGenerator<ImportedDevice[]> {
    for (let page = 0; page < count; page++) {
      const rows = await app.db
        .select()
        .from(heldCredentials)
        .where(and(which, eq(heldCredentials.page, page)));
      yield JSON.parse(unseal(key, `${id}/${page}`, found(rows, THING).sealed_devices).toString());
    }
  }
  return pages();
}
