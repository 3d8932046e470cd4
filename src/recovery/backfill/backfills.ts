import { and, desc, eq, inArray, lt, type SQL } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../../accounts/actor.ts";
import { authorizedTransaction } from "../../accounts/authorized-transaction.ts";
import { isPortal, seenDestinations, seesDestination } from "../../accounts/portal/scope.ts";
import type { App } from "../../app.ts";
import { type Destination, destinations } from "../../db/tables/cell/destinations.ts";
import { backfills } from "../../db/tables/cell/recovery.ts";
import { timeOfId } from "../../events/ids.ts";
import { conversionProgress, stillConverting } from "../../history/conversion.ts";
import { inSnapshot } from "../../history/snapshot.ts";
import { conflict, found, invalid, notFound } from "../../platform/errors.ts";
import { time, uuid } from "../../platform/input.ts";
import { type Page, PageQuery, toPage } from "../../platform/paging.ts";
import { iso, isoOrNull } from "../../platform/time.ts";
import { laneOf, type Workspace } from "../../queue/ledger.ts";
import { requestId } from "../input.ts";
import { performOnce } from "../requests.ts";
import { nextStretch } from "./missed.ts";

export const BackfillRange = v.strictObject({
  from: v.pipe(time, v.description("Events that were accepted at or after this time.")),
  to: v.optional(v.pipe(time, v.description("And before this time. Without it, up to the request."))),
});
export type BackfillRange = v.InferOutput<typeof BackfillRange>;

export const BackfillInput = v.strictObject({ request_id: requestId, ...BackfillRange.entries });
export type BackfillInput = v.InferOutput<typeof BackfillInput>;

export const BackfillQuery = v.strictObject({ ...PageQuery.entries, destination_id: v.optional(uuid) });
export type BackfillQuery = v.InferOutput<typeof BackfillQuery>;

export type BackfillRow = typeof backfills.$inferSelect;

/** `completed` means that all is queued, not that it is delivered. */
export type Backfill = Pick<BackfillRow, "id" | "destination_id" | "status" | "total" | "queued" | "waiting_for_room"> &
  Record<"from" | "to" | "actor" | "created_at", string> &
  Record<"reached" | "finished_at", string | null>;

export type BackfillPreview = { total: number; total_capped: boolean; with_delivery: number; retained_from: string };

/** Each is up to 1,000 events, or 4 MiB of payloads for a rule. */
const PREVIEW_STRETCHES = 50;
const ANY_LATER_TIME = new Date("9999-01-01T00:00:00Z");

function present(row: BackfillRow): Backfill {
  const { id, destination_id, status, total, queued, waiting_for_room } = row;
  return {
    id,
    destination_id,
    status,
    from: iso(row.accepted_from),
    to: iso(row.accepted_to),
    total,
    queued,
    reached: isoOrNull(row.reached),
    waiting_for_room,
    actor: row.actor_label,
    created_at: iso(row.created_at),
    finished_at: isoOrNull(row.finished_at),
  };
}

export function isBackfill(workspaceId: string, id: string): SQL | undefined {
  return and(eq(backfills.workspace_id, workspaceId), eq(backfills.id, id));
}

function seenBy({ db }: App, actor: Actor, ...which: (SQL | undefined)[]): SQL | undefined {
  const { workspace_id } = actor;
  const seen = db
    .select({ id: destinations.id })
    .from(destinations)
    .where(and(eq(destinations.workspace_id, workspace_id), seenDestinations(actor)));
  const ofSeen = isPortal(actor) ? inArray(backfills.destination_id, seen) : undefined;
  return and(eq(backfills.workspace_id, workspace_id), ofSeen, ...which);
}

function destinationIn(actor: Actor, workspace: Workspace, id: string): Destination {
  const { destination } = laneOf(workspace, id);
  if (destination.removed_at || !seesDestination(actor, destination)) throw notFound("destination");
  return destination;
}

function refuseDisabled({ enabled }: Destination): void {
  if (!enabled) throw conflict("The destination is disabled. Enable it, then backfill.", "destination_disabled");
}

/** The count runs without the lock, since it may read many events. */
async function count(
  app: App,
  actor: Actor,
  id: string,
  range: BackfillRange,
): Promise<[BackfillPreview, Destination]> {
  const destination = await authorizedTransaction(app, actor, "portal_manage", ({ workspace }) =>
    destinationIn(actor, workspace, id),
  );
  if (range.to && range.to <= range.from) throw invalid("to", "must be later than from");
  if (await conversionProgress(app)) throw stillConverting();
  return inSnapshot(app, actor.workspace_id, async (snapshot) => {
    const scope = { destination, from: range.from, to: range.to ?? ANY_LATER_TIME };
    const preview = { total: 0, with_delivery: 0, retained_from: iso(timeOfId(snapshot.firstLiveId)) };
    let next: number | null = 0;
    for (let left = PREVIEW_STRETCHES; next !== null && left > 0; left--) {
      snapshot.checkDeadline();
      const stretch = await nextStretch(snapshot, { ...scope, span: { from: next, until: snapshot.log.end } });
      preview.total += stretch.missed.length;
      preview.with_delivery += stretch.known;
      next = stretch.next;
    }
    return [{ ...preview, total_capped: next !== null }, destination];
  });
}

export async function previewBackfill(
  app: App,
  actor: Actor,
  destinationId: string,
  range: BackfillRange,
): Promise<BackfillPreview> {
  const [preview, destination] = await count(app, actor, destinationId, range);
  refuseDisabled(destination);
  return preview;
}

export async function startBackfill(
  app: App,
  actor: Actor,
  destination_id: string,
  { request_id, from, to }: BackfillInput,
): Promise<Backfill> {
  const { workspace_id } = actor;
  const [preview] = await count(app, actor, destination_id, { from, to });
  const request = { request_id, action: "backfill" as const, content: [destination_id, from, to] };
  return performOnce(app, actor, request, async ({ tx, ledger, workspace, actionId: id, audit }) => {
    refuseDisabled(destinationIn(actor, workspace, destination_id));
    const ofDestination = and(eq(backfills.workspace_id, workspace_id), eq(backfills.destination_id, destination_id));
    if ((await tx.$count(backfills, and(ofDestination, eq(backfills.status, "running")))) > 0) {
      throw conflict("A backfill is running for this destination. Wait for it, or stop it.", "backfill_running");
    }
    // IDs may run a little ahead of the clock.
    const latestMs = Math.max(ledger.stampMs, workspace.last_id ? timeOfId(workspace.last_id) : 0);
    const rows = await tx
      .insert(backfills)
      .values({
        workspace_id,
        id,
        destination_id,
        accepted_from: from,
        accepted_to: to ?? new Date(latestMs + 1),
        log_until: workspace.next_position,
        total: preview.total_capped ? null : preview.total,
        actor_label: actor.label,
      })
      .returning();
    const backfill = present(found(rows, "backfill"));
    const details = { request_id, destination_id, from: backfill.from, to: backfill.to, total: backfill.total };
    audit("backfill.started", { type: "backfill", id }, details);
    tx.afterCommit(() => app.signals.send("sweeps"));
    return backfill;
  });
}

export async function getBackfill(app: App, actor: Actor, id: string): Promise<Backfill> {
  requireRole(actor, "portal_view");
  return present(
    found(
      await app.db
        .select()
        .from(backfills)
        .where(seenBy(app, actor, eq(backfills.id, id))),
      "backfill",
    ),
  );
}

/** Newest first. */
export async function listBackfills(app: App, actor: Actor, query: BackfillQuery): Promise<Page<Backfill>> {
  requireRole(actor, "portal_view");
  const { cursor, limit, destination_id } = query;
  const rows = await app.db
    .select()
    .from(backfills)
    .where(
      seenBy(
        app,
        actor,
        destination_id ? eq(backfills.destination_id, destination_id) : undefined,
        cursor ? lt(backfills.id, cursor) : undefined,
      ),
    )
    .orderBy(desc(backfills.id))
    .limit(limit + 1);
  return toPage(rows.map(present), limit, (backfill) => backfill.id);
}

/** What it has queued stays queued. Stopping one that has ended changes nothing. */
export function stopBackfill(app: App, actor: Actor, id: string): Promise<Backfill> {
  return authorizedTransaction(app, actor, "portal_manage", async ({ tx, ledger, audit }) => {
    const isThis = seenBy(app, actor, eq(backfills.id, id));
    const backfill = found(await tx.select().from(backfills).where(isThis), "backfill");
    if (backfill.status !== "running") return present(backfill);
    const ending = { status: "stopped", waiting_for_room: false, finished_at: new Date(ledger.nowMs) } as const;
    await tx.update(backfills).set(ending).where(isThis);
    const { destination_id, queued, total } = backfill;
    audit("backfill.stopped", { type: "backfill", id }, { destination_id, queued, total });
    return present({ ...backfill, ...ending });
  });
}
