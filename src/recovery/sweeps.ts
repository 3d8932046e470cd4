import { and, desc, eq, lt, type SQL } from "drizzle-orm";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import { inSnapshotFor, isPortal } from "../accounts/portal/scope.ts";
import type { App } from "../app.ts";
import type { Queries } from "../db/connection.ts";
import { sweeps } from "../db/tables/cell/recovery.ts";
import { countUpTo } from "../history/search/selection.ts";
import { found } from "../platform/errors.ts";
import { type Page, type PageQuery, toPage } from "../platform/paging.ts";
import { foreseeExclusions, retriedStatusIn } from "./bulk-scope.ts";
import type { SweepInput } from "./input.ts";
import { overrideOf } from "./override.ts";
import { performOnce } from "./requests.ts";
import { type SweepRow, sweepSelection } from "./sweep-scope.ts";

/** `completed` means that all is queued, not that it is delivered. */
export type Sweep = Pick<
  SweepRow,
  "id" | "status" | "filter" | "include_skipped" | "queued" | "skipped" | "waiting_for_room"
> & {
  total: number;
  automatic: boolean;
  actor: string;
  created_at: string;
  finished_at: string | null;
};

/** `will_queue` is the total less what the rules exclude. It is null when there were too many to read beforehand. */
export type StartedSweep = Sweep & { will_queue: number | null };

function present(row: SweepRow): Sweep {
  const { id, status, queued, skipped, waiting_for_room, filter, include_skipped } = row;
  return {
    id,
    status,
    total: row.total ?? 0,
    queued,
    skipped,
    waiting_for_room,
    filter,
    include_skipped,
    automatic: row.outage_from !== null,
    actor: row.actor_label,
    created_at: row.created_at.toISOString(),
    finished_at: row.finished_at?.toISOString() ?? null,
  };
}

export function isSweep(workspaceId: string, id: string): SQL | undefined {
  return and(eq(sweeps.workspace_id, workspaceId), eq(sweeps.id, id));
}

/** The portal sees the sweeps that were begun in it. */
function seenBy(actor: Actor, which: SQL | undefined): SQL | undefined {
  return and(eq(sweeps.workspace_id, actor.workspace_id), isPortal(actor) ? eq(sweeps.portal, true) : undefined, which);
}

async function readSweep(db: Queries, actor: Actor, id: string): Promise<Sweep> {
  return present(
    found(
      await db
        .select()
        .from(sweeps)
        .where(seenBy(actor, eq(sweeps.id, id))),
      "sweep",
    ),
  );
}

export async function startSweep(app: App, actor: Actor, input: SweepInput): Promise<StartedSweep> {
  requireRole(actor, "portal_manage");
  const { workspace_id } = actor;
  const { request_id, include_skipped } = input;
  const override = overrideOf(actor, input);
  const status = retriedStatusIn(input.filter);
  const filter = JSON.parse(JSON.stringify({ ...input.filter, status: status === "failed" ? undefined : status }));
  // Counted before the lock is taken, since there may be millions. The sweep begins at the moment of this count.
  const { will_queue, ...scope } = await inSnapshotFor(app, actor, async (snapshot) => {
    const begun = {
      filter,
      include_skipped,
      override_cycle_limit: Boolean(override),
      outage_from: null,
      created_at: new Date(snapshot.nowMs),
    };
    const selection = sweepSelection(snapshot, begun);
    const total = await countUpTo(snapshot, selection, null);
    const { ids, complete } = await foreseeExclusions(snapshot, input.filter, selection);
    return { ...begun, total, will_queue: complete ? total - ids.length : null };
  });
  const request = {
    request_id,
    action: "sweep" as const,
    content: [filter, include_skipped, ...(override ? [override] : [])],
  };
  return performOnce(app, actor, request, async ({ tx, actionId: id, audit }) => {
    audit(
      "sweep.started",
      { type: "sweep", id },
      { request_id, filter, include_skipped, total: scope.total, ...override },
    );
    await tx.insert(sweeps).values({ ...scope, workspace_id, id, actor_label: actor.label, portal: isPortal(actor) });
    tx.afterCommit(() => app.signals.send("sweeps"));
    return { ...(await readSweep(tx, actor, id)), will_queue };
  });
}

export async function getSweep(app: App, actor: Actor, id: string): Promise<Sweep> {
  requireRole(actor, "portal_view");
  return readSweep(app.db, actor, id);
}

/** Newest first. */
export async function listSweeps(app: App, actor: Actor, { cursor, limit }: PageQuery): Promise<Page<Sweep>> {
  requireRole(actor, "portal_view");
  const rows = await app.db
    .select()
    .from(sweeps)
    .where(seenBy(actor, cursor ? lt(sweeps.id, cursor) : undefined))
    .orderBy(desc(sweeps.id))
    .limit(limit + 1);
  return toPage(rows.map(present), limit, (sweep) => sweep.id);
}

/** What it has queued stays queued. Stopping one that has ended changes nothing. */
export function stopSweep(app: App, actor: Actor, id: string): Promise<Sweep> {
  return authorizedTransaction(app, actor, "portal_manage", async ({ tx, ledger, audit }) => {
    const [stopped] = await tx
      .update(sweeps)
      .set({ status: "stopped", waiting_for_room: false, finished_at: new Date(ledger.nowMs) })
      .where(seenBy(actor, and(eq(sweeps.id, id), eq(sweeps.status, "running"))))
      .returning();
    if (!stopped) return readSweep(tx, actor, id);
    audit("sweep.stopped", { type: "sweep", id }, { queued: stopped.queued, total: stopped.total });
    return present(stopped);
  });
}
