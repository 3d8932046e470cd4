import { statfsSync } from "node:fs";
import { desc, sql } from "drizzle-orm";
import type { Cell } from "../../db/cells/cell.ts";
import { FIRST_CELL } from "../../db/cells/cell.ts";
import { cellNowMs, type Database } from "../../db/connection.ts";
import { PARTITIONED_TABLES, partitionName } from "../../db/partitions.ts";
import { relationsOf } from "../../db/relations.ts";
import { periods } from "../../db/tables/cell/log.ts";
import type { Settings } from "../../platform/settings.ts";
import { DAY_MS, DAY_SECONDS, HOUR_MS } from "../../platform/time.ts";
import { byteSize, plural } from "../../platform/words.ts";
import { type Finding, failed, ok, warning } from "./finding.ts";

const FAILING_DAYS = 3;
/** About what PostgreSQL's write-ahead log may still grow by. */
const LEAST_FREE_BYTES = 1e9;
const CURE = "Enlarge the disk, shorten WAYBILL_HISTORY_RETENTION_SECONDS, or give workspaces a storage quota.";

/** `toGrow` is what the log will still gain before expiry keeps pace with it. */
type Growth = { bytes: number; perDay: number; toGrow: number };

/** Each table of the log grows at the rate of its last two periods or hour, until it holds its term and a period. */
async function growthOf(db: Database, cell: Cell, settings: Settings): Promise<Growth> {
  const relations = await relationsOf(db, cell);
  const nowMs = await cellNowMs(db);
  const all = await db.select().from(periods).orderBy(desc(periods.number));
  const recent = all.filter(({ opened_ms }, place) => place < 2 || opened_ms > nowMs - HOUR_MS);
  // Less than an hour would blow a burst up into a rate.
  const recentDays = Math.max(HOUR_MS, nowMs - Number(recent.at(-1)?.opened_ms)) / DAY_MS;
  const sizeOf = (wanted: (relation: (typeof relations)[number]) => boolean): number =>
    relations.filter(wanted).reduce((sum, { total_bytes }) => sum + total_bytes, 0);
  const growth = { bytes: sizeOf(() => true), perDay: 0, toGrow: 0 };
  for (const table of PARTITIONED_TABLES) {
    const names = recent.map(({ number }) => partitionName(table, number));
    const termSeconds = table === "payloads" ? settings.payloadRetentionSeconds : settings.historyRetentionSeconds;
    const termDays = termSeconds / DAY_SECONDS;
    const heldDays = termDays + (termDays > 1 ? 1 : termDays / 10);
    const recentBytes = sizeOf(({ name, heap_bytes }) => names.includes(name) && heap_bytes > 0);
    const perDay = recentBytes / Math.min(recentDays, heldDays);
    const toGrow = Math.max(0, perDay * heldDays - sizeOf((each) => each.table === table));
    growth.perDay += perDay;
    growth.toGrow += toGrow;
  }
  return growth;
}

function judge(about: string, used: number, free: number | undefined, { perDay, toGrow }: Growth): Finding {
  const holds = `${about} holds ${byteSize(used)} and takes in about ${byteSize(perDay)} a day.`;
  const levels = `At that rate it levels off at ${byteSize(used + toGrow)}.`;
  if (free === undefined) {
    return warning(`${holds} ${levels}`, "Its disk can't be seen from here. Give its size, as in: --disk-gb 100");
  }
  const text = `${holds} ${byteSize(Math.max(0, free))} is free.`;
  if (free < LEAST_FREE_BYTES) return failed(text, CURE);
  if (toGrow < free - LEAST_FREE_BYTES) return ok(`${text} ${levels}`);
  const days = Math.floor((free - LEAST_FREE_BYTES) / perDay);
  return (days < FAILING_DAYS ? failed : warning)(`${text} It will be full in about ${plural(days, "day")}.`, CURE);
}

/** A distributed cell is on a worker's disk, and is judged by itself. The others share the database's. */
export async function checkDisk(
  cells: { cell: Cell; db: Database }[],
  settings: Settings,
  diskBytes?: number,
): Promise<Finding[]> {
  const total: Growth = { bytes: 0, perDay: 0, toGrow: 0 };
  const findings: Finding[] = [];
  for (const { cell, db } of cells) {
    const growth = await growthOf(db, cell, settings);
    if (cell.distributed)
      findings.push(judge(`Cell ${cell.number}`, growth.bytes, diskBytes && diskBytes - growth.bytes, growth));
    else for (const part of ["perDay", "toGrow"] as const) total[part] += growth[part];
    if (cell.number !== FIRST_CELL) continue;
    const [size] = await db.execute<{ bytes: number }>(
      sql`select pg_database_size(current_database())::float8 as bytes`,
    );
    total.bytes = Number(size?.bytes);
  }
  const disk = settings.databaseUrl ? undefined : statfsSync(settings.dataDir);
  const free = diskBytes ? diskBytes - total.bytes : disk && disk.bavail * disk.bsize;
  return [judge("The database", total.bytes, free, total), ...findings];
}
