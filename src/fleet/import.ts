import { type SQL, sql } from "drizzle-orm";
import { actWithin } from "../accounts/act.ts";
import { type Actor, requireRole } from "../accounts/actor.ts";
import type { App } from "../db/app.ts";
import { perApp } from "../db/per-app.ts";
import { transaction } from "../db/transaction.ts";
import { csvStream, textStream } from "./csv-out.ts";
import { type EnrolledDevice, enrol, holdProfile, requireCredentialImport } from "./enrol.ts";
import { type Key, MAX_IMPORT_ERRORS, type RowError, readDevices, rowProblem, type Sheet } from "./import-rows.ts";
import { requireProfile } from "./own.ts";
import { PackedList } from "./packed-list.ts";

const KEYS_AT_ONCE = 10_000;
const SAMPLE_ROWS = 10;
const ROWS_WORTH_ANALYSING = 1000;

export type ImportPreview = Pick<Sheet, "header_row" | "columns"> & {
  devices: number;
  imported_credentials: number;
  sample: (Omit<EnrolledDevice, "id" | "credential"> & { id: string | null; wire_id: number | null })[];
};

/** `credentialsCsv` or `importedJson` reads it, once. */
export type ImportResult = { profile_id: string; devices: PackedList<EnrolledDevice> };

function* slicesOf<Item>(items: Item[], size: number): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

const lines = perApp(() => ({ last: Promise.resolve() as Promise<unknown> }));

/** A process works on one file at a time, which bounds its memory. */
function inTurn<Result>(app: App, work: () => Promise<Result>): Promise<Result> {
  const line = lines(app);
  const result = line.last.then(work);
  line.last = Promise.allSettled([result]).then(() => {});
  return result;
}

/** INTERSECT is linear whatever the statistics say. A join on a workspace that they take for empty is not. */
function takenQuery(workspaceId: string, column: Key, values: (string | number)[]): SQL {
  const list = sql.param(values);
  if (column === "wire_id")
    return sql`select wire_id::float8 as value from credentials where wire_id = any(${list}::bigint[])`;
  return sql`select unnest(${list}::text[]) as value
    intersect select ${sql.raw(column)}::text from devices where workspace_id = ${workspaceId}`;
}

async function check(app: App, actor: Actor, profileId: string, file: Uint8Array): Promise<Sheet> {
  await requireProfile(app.db, actor, profileId);
  const sheet = await readDevices(file);
  if (sheet.rowsByKey.wire_id.size > 0) await requireCredentialImport(app.db, actor);
  const errors: (RowError & { row: number })[] = [];
  for (const [column, rows] of Object.entries(sheet.rowsByKey)) {
    for (const values of slicesOf([...rows.keys()], KEYS_AT_ONCE)) {
      const taken = await app.db.execute<{ value: string | number }>(
        takenQuery(actor.workspace_id, column as Key, values),
      );
      for (const { value } of taken)
        errors.push({ row: Number(rows.get(value)), column, message: "is already in use" });
      // Later slices hold later rows, which would not be listed.
      if (taken.length >= MAX_IMPORT_ERRORS) break;
    }
  }
  if (errors.length === 0) return sheet;
  errors.sort((a, b) => a.row - b.row);
  throw rowProblem(409, errors);
}

/** Refuses just what `importDevices` would, and stores nothing. */
export async function previewImport(
  app: App,
  actor: Actor,
  profileId: string,
  file: Uint8Array,
): Promise<ImportPreview> {
  requireRole(actor, "admin");
  const { header_row, columns, enrolments, rowsByKey } = await inTurn(app, () => check(app, actor, profileId, file));
  const [firstPage = []] = enrolments.drain();
  const sample = firstPage.slice(0, SAMPLE_ROWS).map((each) => ({
    name: each.name,
    id: each.id ?? null,
    external_id: each.external_id ?? null,
    expected_interval_seconds: each.expected_interval_seconds ?? null,
    wire_id: each.credential?.wire_id ?? null,
  }));
  return { header_row, columns, devices: enrolments.length, imported_credentials: rowsByKey.wire_id.size, sample };
}

/** The workspace's lock is taken only for the role check and the audit entry. */
function store(app: App, actor: Actor, profileId: string, sheet: Sheet): Promise<PackedList<EnrolledDevice>> {
  const { enrolments } = sheet;
  const details = { devices: enrolments.length, imported_credentials: sheet.rowsByKey.wire_id.size };
  return transaction(app.db, async (tx) => {
    await holdProfile(tx, actor, profileId);
    const devices = new PackedList<EnrolledDevice>();
    for (const page of enrolments.drain()) {
      for (const device of await enrol(app, tx, actor.workspace_id, profileId, page)) devices.push(device);
    }
    // Until autovacuum came by, queries would be planned for the fleet as it was.
    if (devices.length >= ROWS_WORTH_ANALYSING) await tx.execute(sql`analyze (skip_locked) devices, credentials`);
    await actWithin(app, tx, actor, "admin", ({ audit }) =>
      audit("device.imported", { type: "profile", id: profileId }, details),
    );
    return devices;
  });
}

/** All of the file's devices in its order, or none. */
export async function importDevices(
  app: App,
  actor: Actor,
  profileId: string,
  file: Uint8Array,
): Promise<ImportResult> {
  requireRole(actor, "admin");
  const devices = await inTurn(app, () =>
    check(app, actor, profileId, file).then((sheet) => store(app, actor, profileId, sheet)),
  );
  return { profile_id: profileId, devices };
}

export function credentialsCsv({ devices }: ImportResult): ReadableStream<Uint8Array> {
  const pages = devices
    .drain()
    .map((page) =>
      page.map(({ name, id, external_id, credential: { wire_id, root_secret, bootstrap_token } }) => [
        name,
        id,
        external_id,
        wire_id,
        root_secret,
        bootstrap_token,
      ]),
    );
  return csvStream(["name", "id", "external_id", "wire_id", "root_secret", "bootstrap_token"], pages);
}

export function importedJson({ profile_id, devices }: ImportResult): ReadableStream<Uint8Array> {
  function* pieces(): Generator<string> {
    let opening = '{"data":[';
    for (const page of devices.drain()) {
      yield opening + page.map((device) => JSON.stringify({ ...device, profile_id })).join(",");
      opening = ",";
    }
    yield "]}";
  }
  return textStream(pieces());
}
