import { systemActor } from "../../accounts/actor.ts";
import { recordAudit } from "../../accounts/audit.ts";
import type { App } from "../../app.ts";
import { backfills } from "../../db/tables/cell/recovery.ts";
import { timeOfId } from "../../events/ids.ts";
import { readEvents } from "../../history/log.ts";
import { inSnapshot } from "../../history/snapshot.ts";
import { queueBackfilled, roomForBackfill } from "../../queue/backfill.ts";
import { closedReason } from "../../queue/lane.ts";
import { inWorkspace, type Lane, type Ledger, underLock } from "../../queue/ledger.ts";
import { recordDeed } from "../restart.ts";
import { type BackfillRow, isBackfill } from "./backfills.ts";
import { nextStretch, type Stretch, withoutDelivery } from "./missed.ts";

async function save({ tx }: Ledger, backfill: BackfillRow, progress: Partial<BackfillRow>): Promise<void> {
  await tx.update(backfills).set(progress).where(isBackfill(backfill.workspace_id, backfill.id));
}

/** Runs `work` under the lock if the backfill is still where it was seen and its lane has room. */
function withRoom<Result>(
  app: App,
  seen: BackfillRow,
  work: (ledger: Ledger, lane: Lane, room: number) => Promise<Result> | Result,
): Promise<Result | null> {
  const { workspace_id, id, destination_id } = seen;
  return inWorkspace(app, workspace_id, async (ledger, workspace) => {
    const [backfill] = await ledger.tx.select().from(backfills).where(isBackfill(workspace_id, id));
    // It was stopped, or another process has taken this step.
    if (backfill?.status !== "running" || backfill.cursor !== seen.cursor) return null;
    const lane = workspace.lanes.get(destination_id);
    const reason = lane ? closedReason(lane.destination) : "destination_removed";
    if (!lane || reason) {
      await save(ledger, backfill, { status: "stopped", waiting_for_room: false, finished_at: new Date(ledger.nowMs) });
      const details = { destination_id, queued: backfill.queued, total: backfill.total, reason };
      recordAudit(ledger, systemActor(workspace_id), "backfill.stopped", { type: "backfill", id }, details);
      return null;
    }
    const room = await roomForBackfill(ledger, lane);
    if (room > 0) return work(ledger, lane, room);
    if (!backfill.waiting_for_room) await save(ledger, backfill, { waiting_for_room: true });
    return null;
  });
}

/** Queues as much of the stretch as there is room for. Returns whether the backfill can go on at once. */
async function take(
  ledger: Ledger,
  lane: Lane,
  backfill: BackfillRow,
  stretch: Stretch,
  room: number,
): Promise<boolean> {
  const snapshot = underLock(ledger, lane.workspace_id);
  const chosen = stretch.missed.slice(0, room).map(({ event }) => event.id);
  // Since the search, an event may have been erased, or another backfill may have taken the ID.
  const events = await readEvents(snapshot, chosen);
  const retained = [...events.values()].filter(({ envelope_bytes }) => envelope_bytes > 0);
  const queued = await withoutDelivery(snapshot, lane.destination_id, retained);
  queueBackfilled(ledger, lane, queued);
  recordDeed(
    { ledger, workspace: lane.workspace, snapshot },
    { action: "backfill", action_id: backfill.id, actor_label: backfill.actor_label },
    queued.map(({ id }) => ({ id, cycle: 1 })),
  );

  const firstLeft = stretch.missed[room]?.event;
  const next = firstLeft?.position ?? stretch.next;
  const lastId = firstLeft ? chosen.at(-1) : stretch.last?.id;
  const count = backfill.queued + queued.length;
  await save(ledger, backfill, {
    queued: count,
    cursor: next ?? backfill.log_until,
    reached: lastId ? new Date(Math.min(timeOfId(lastId), backfill.accepted_to.getTime())) : backfill.reached,
    total: next === null ? count : backfill.total && Math.max(backfill.total, count),
    waiting_for_room: false,
    status: next === null ? "completed" : "running",
    finished_at: next === null ? new Date(ledger.nowMs) : null,
  });
  return next !== null && !firstLeft;
}

/** Returns whether the backfill can go on at once. Its cursor commits with the deliveries, so none is made twice. */
export async function stepBackfill(app: App, backfill: BackfillRow): Promise<boolean> {
  const seen = await withRoom(app, backfill, (_, { destination, workspace }) => ({
    destination,
    version: workspace.routing_version,
  }));
  if (!seen) return false;
  const { workspace_id, accepted_from: from, accepted_to: to, cursor, log_until } = backfill;
  const scope = { destination: seen.destination, from, to, span: { from: cursor, until: log_until } };
  // The search may be long, so it runs without the lock. It is done again if any settings changed meanwhile.
  const stretch = await inSnapshot(app, workspace_id, (snapshot) => nextStretch(snapshot, scope));
  const goesOn = await withRoom(app, backfill, (ledger, lane, room) =>
    lane.workspace.routing_version === seen.version ? take(ledger, lane, backfill, stretch, room) : true,
  );
  return goesOn === true;
}
