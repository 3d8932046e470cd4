import { sql } from "drizzle-orm";
import type { App } from "../app.ts";
import { overRows, type Read } from "../db/statement.ts";

export type Addressed = { workspace_id: string; destination_id: string; delivery_id: string };

const readMacs = overRows<Addressed, Addressed & { mac: string | null }>(
  { workspace_id: "uuid", destination_id: "uuid", delivery_id: "uuid" },
  (rows) => sql`select r.*, encode(d.backfill_mac, 'hex') as mac from ${rows} cross join lateral (
    select backfill_mac from deliveries where workspace_id = r.workspace_id and id = r.delivery_id limit 1) as d`,
);

/** The IDs of those deliveries that a backfill made for the very destination to which they are about to be sent. */
export async function vouchedByBackfill({ keyring }: App, read: Read, wanted: Addressed[]): Promise<Set<string>> {
  const rows = wanted.length === 0 ? [] : await read(readMacs(wanted));
  const fitting = rows.filter(
    (row) => row.mac === keyring.backfillMac(row.workspace_id, row.destination_id, row.delivery_id),
  );
  return new Set(fitting.map((row) => row.delivery_id));
}
