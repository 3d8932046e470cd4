import { sql } from "drizzle-orm";
import { systemActor } from "../accounts/actor.ts";
import { recordAudit } from "../accounts/audit.ts";
import type { App } from "../app.ts";
import { sweeps } from "../db/tables/cell/recovery.ts";
import { withPortalScope } from "../history/portal-scope.ts";
import { countUpTo, findIds, intersect, type Selection, stillIn } from "../history/search/selection.ts";
import { inSnapshot } from "../history/snapshot.ts";
import { fitsUnderCeiling } from "../queue/ceiling.ts";
import { readStandings, type Standing } from "../queue/eligibility.ts";
import { CHUNK } from "../queue/finish.ts";
import { inWorkspace, type Lane, underLock } from "../queue/ledger.ts";
import { excludedByRule, isUnderRule } from "../queue/reconsider.ts";
import { fits } from "./assess.ts";
import { type Locked, restart } from "./restart.ts";
import { type SweepRow, sweepSelection } from "./sweep-scope.ts";
import { isSweep } from "./sweeps.ts";

/** The rest of the ceiling is left to new events. */
const CEILING_SHARE = 0.8;
/** Bounds the payloads that one step reads for rules while it holds the lock. */
const RULED_BYTES = 4 * 1024 * 1024;

type Chunk = { selection: Selection; ids: string[]; total: number };

/** The search may be long, so it runs without the lock. */
function findChunk(app: App, sweep: SweepRow): Promise<Chunk> {
  return inSnapshot(app, sweep.workspace_id, async (whole) => {
    const snapshot = sweep.portal ? await withPortalScope(whole) : whole;
    const all = sweepSelection(snapshot, sweep);
    const { cursor } = sweep;
    const selection = cursor ? intersect(all, { from: cursor, where: [sql`d.id > ${cursor}`] }) : all;
    const ids = await findIds(snapshot, selection, { newestFirst: false, limit: CHUNK });
    return { selection, ids, total: sweep.total ?? (await countUpTo(snapshot, all, null)) };
  });
}

/** The deliveries before the first that fails the test. */
function leading(standings: Standing[], test: (standing: Standing) => boolean): Standing[] {
  const end = standings.findIndex((standing) => !test(standing));
  return end < 0 ? standings : standings.slice(0, end);
}

/** Deals with as much of the chunk as there is room for, and returns the sweep's new state. */
async function takeChunk(
  locked: Locked,
  sweep: SweepRow,
  { selection, ids, total }: Chunk,
): Promise<Partial<SweepRow>> {
  const { snapshot, workspace } = locked;
  const standings = await stillIn(snapshot, selection, await readStandings(snapshot, ids));
  // A payload may have expired since the chunk was found.
  const eligible = standings.filter((standing) => standing.envelope_bytes !== null);
  let bytes = 0;
  const read = leading(eligible, (standing) => {
    const hadRoom = bytes < RULED_BYTES;
    if (isUnderRule(standing)) bytes += standing.envelope_bytes ?? 0;
    return hadRoom;
  });
  const excluded = await excludedByRule(snapshot, read);
  const toSend: Standing[] = [];
  const taken = leading(read, (standing) => {
    if (!excluded.has(standing.id)) toSend.push(standing);
    return fits(workspace, toSend, snapshot.nowMs, CEILING_SHARE);
  });

  const action = sweep.outage_from ? "auto_recover" : "sweep";
  const done = await restart(locked, { action, action_id: sweep.id, actor_label: sweep.actor_label }, taken, excluded);
  const queued = sweep.queued + done.queued.length;
  const skipped = sweep.skipped + done.skipped.length;
  const tookAll = taken.length === eligible.length;
  const isComplete = tookAll && ids.length < CHUNK;
  return {
    queued,
    skipped,
    total: Math.max(total, queued + skipped),
    cursor: (tookAll ? ids.at(-1) : taken.at(-1)?.id) ?? sweep.cursor,
    waiting_for_room: taken.length < read.length,
    status: isComplete ? "completed" : "running",
    finished_at: isComplete ? new Date(snapshot.nowMs) : null,
  };
}

/** Returns whether the sweep can go on at once. Its cursor commits with the deliveries, so none is taken twice. */
export async function stepSweep(app: App, seen: SweepRow): Promise<boolean> {
  const { workspace_id, id } = seen;
  const chunk = await findChunk(app, seen);
  return inWorkspace(app, workspace_id, async (ledger, workspace) => {
    const [sweep] = await ledger.tx.select().from(sweeps).where(isSweep(workspace_id, id));
    // It was stopped, or another process has taken this step.
    if (sweep?.status !== "running" || sweep.cursor !== seen.cursor) return false;
    const hasRoom = (lane: Lane): boolean => fitsUnderCeiling(workspace, [lane], ledger.nowMs, CEILING_SHARE);
    if (sweep.waiting_for_room && ![...workspace.lanes.values()].some(hasRoom) && workspace.backlog > 0) return false;
    if (sweep.total === null) {
      // An automatic sweep that finds nothing to recover leaves no record.
      if (chunk.total === 0) {
        await ledger.tx.delete(sweeps).where(isSweep(workspace_id, id));
        return false;
      }
      const details = { filter: sweep.filter, total: chunk.total };
      recordAudit(ledger, systemActor(workspace_id), "sweep.started", { type: "sweep", id }, details);
    }
    const whole = underLock(ledger, workspace_id);
    const snapshot = sweep.portal ? await withPortalScope(whole) : whole;
    const progress = await takeChunk({ ledger, workspace, snapshot }, sweep, chunk);
    await ledger.tx.update(sweeps).set(progress).where(isSweep(workspace_id, id));
    return progress.status === "running" && !progress.waiting_for_room;
  });
}
