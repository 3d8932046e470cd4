import { and, eq, type SQL, sql } from "drizzle-orm";
import { systemActor } from "../../accounts/actor.ts";
import { recordAudit } from "../../accounts/audit.ts";
import type { App } from "../../app.ts";
import { lockForCleaning, logSubject } from "../../db/cleaning-lock.ts";
import { workspaceState } from "../../db/tables/cell/live.ts";
import { erasures } from "../../db/tables/cell/recovery.ts";
import type { Transaction } from "../../db/transaction.ts";
import { EVENT_COLUMNS, eventsById, type StoredEvent, WITH_LABELS } from "../../history/log.ts";
import { transactionInShare } from "../../history/pool-share.ts";
import { found } from "../../platform/errors.ts";
import { lockedWorkspace, underLock, withLedger } from "../../queue/ledger.ts";
import type { Locked } from "../restart.ts";
import { deviceIdOf, eraseKeptReadings, eraseLabelsAndAddresses, READINGS_AT_ONCE } from "./device.ts";
import { eraseEvents } from "./events.ts";

export type ErasureRow = typeof erasures.$inferSelect;

type Step = { progress: Partial<ErasureRow>; goesOn: boolean };
type WithLock = (work: (locked: Locked) => Promise<Step>) => Promise<Step>;

/** What one step goes over while it holds the lock. */
const DELIVERIES_AT_ONCE = 1000;
const MOST_EVENTS = 500;

export function isErasure(workspaceId: string, id: string): SQL | undefined {
  return and(eq(erasures.workspace_id, workspaceId), eq(erasures.id, id));
}

/** In order of position. A device's readings and presence events are found by its labels. */
function nextOfResource({ snapshot }: Locked, erasure: ErasureRow, limit: number): Promise<StoredEvent[]> {
  const { workspace } = snapshot.log;
  const first = (which: SQL): SQL => sql`(select * from events where workspace = ${workspace} and ${which}
    and position >= ${erasure.cursor}::bigint and position < ${erasure.log_until}::bigint order by position limit ${limit})`;
  return snapshot.db.execute<StoredEvent>(sql`
    select ${EVENT_COLUMNS} from (
      ${first(sql`resource_id = ${erasure.resource_id} and (resource_type = ${erasure.resource_type}) is true`)}
      union
      select e.* from device_labels l cross join lateral ${first(sql`labels = l.number`)} as e
      where l.device_id = ${deviceIdOf(erasure)} and l.workspace = ${workspace}
      order by position limit ${limit}) as e ${WITH_LABELS}
    order by e.position`);
}

/** The resource's events come first, and then those on the list. */
async function eraseNextEvents(locked: Locked, erasure: ErasureRow): Promise<Step> {
  const { snapshot, workspace } = locked;
  const limit = Math.min(MOST_EVENTS, Math.ceil(DELIVERIES_AT_ONCE / Math.max(1, workspace.lanes.size)));
  const isScanning = erasure.cursor < erasure.log_until;
  const listed = isScanning ? [] : erasure.pending_ids.slice(0, limit);
  const events = isScanning
    ? await nextOfResource(locked, erasure, limit)
    : (await snapshot.db.send(eventsById(listed.map((id) => ({ ...snapshot.log, id })))))[0];
  const erased = await eraseEvents(locked, [...events]);

  const inLog = new Set(events.map(({ id }) => id));
  const pending_ids = [...new Set([...erasure.pending_ids.slice(listed.length), ...erased.again])];
  const last = isScanning ? events[limit - 1] : undefined;
  return {
    progress: {
      cursor: last ? last.position + 1 : erasure.log_until,
      pending_ids,
      not_found: [...erasure.not_found, ...listed.filter((id) => !inLog.has(id))],
      events: erasure.events + erased.events,
      kept_readings: erasure.kept_readings + erased.kept_readings,
      deliveries_ended: erasure.deliveries_ended + erased.deliveries_ended,
    },
    // Otherwise it only waits for requests to end.
    goesOn: isScanning || erased.events > 0 || !listed.every((id) => pending_ids.includes(id)),
  };
}

/** Readings that outlived their events go once the log is done, since they are copied from it. That needs no lock. */
async function finish(tx: Transaction, erasure: ErasureRow, withLock: WithLock): Promise<Step> {
  const { workspace_id, id, events, deliveries_ended } = erasure;
  const deviceId = deviceIdOf(erasure);
  const ofDevice = deviceId ? await eraseKeptReadings(tx, workspace_id, deviceId) : 0;
  let kept_readings = erasure.kept_readings + ofDevice;
  if (ofDevice === READINGS_AT_ONCE) return { progress: { kept_readings }, goesOn: true };

  const not_found = new Set(erasure.not_found);
  if (not_found.size > 0) {
    const gone = await tx.execute<{ event_id: string }>(sql`delete from readings
      where workspace_id = ${workspace_id} and event_id = any(${sql.param(erasure.not_found)}::uuid[]) returning event_id`);
    for (const { event_id } of gone) not_found.delete(event_id);
    kept_readings += gone.length;
  }
  return withLock(async (locked) => {
    if (deviceId) await eraseLabelsAndAddresses(locked, deviceId, erasure.labels_until);
    const counts = { events, kept_readings, deliveries_ended };
    recordAudit(locked.ledger, systemActor(workspace_id), "erasure.completed", { type: "erasure", id }, counts);
    const finished_at = new Date(locked.ledger.nowMs);
    return {
      progress: { ...counts, status: "completed", resource_id: null, not_found: [...not_found], finished_at },
      goesOn: false,
    };
  });
}

/** Returns whether the erasure can go on at once. Its progress commits with what it has erased. */
export function stepErasure(app: App, { workspace_id, id }: Pick<ErasureRow, "workspace_id" | "id">): Promise<boolean> {
  return transactionInShare(app, workspace_id, "locking", async (tx) => {
    const ofWorkspace = eq(workspaceState.workspace_id, workspace_id);
    const { number } = found(await tx.select().from(workspaceState).where(ofWorkspace), "workspace");
    // This keeps retention from copying a reading that is being erased, and two processes from taking the same step.
    await lockForCleaning(tx, logSubject(number));
    const [erasure] = await tx.select().from(erasures).where(isErasure(workspace_id, id));
    if (erasure?.status !== "running") return false;
    const withLock: WithLock = (work) =>
      withLedger(app, tx, { workspaceIds: [workspace_id] }, (ledger) =>
        work({ ledger, workspace: lockedWorkspace(ledger, workspace_id), snapshot: underLock(ledger, workspace_id) }),
      );
    const hasEvents = erasure.cursor < erasure.log_until || erasure.pending_ids.length > 0;
    const { progress, goesOn } = hasEvents
      ? await withLock((locked) => eraseNextEvents(locked, erasure))
      : await finish(tx, erasure, withLock);
    await tx.update(erasures).set(progress).where(isErasure(workspace_id, id));
    return goesOn;
  });
}
