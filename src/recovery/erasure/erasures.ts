import { and, desc, eq, lt } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../../accounts/actor.ts";
import type { App } from "../../app.ts";
import { erasures } from "../../db/tables/cell/recovery.ts";
import { AUDIT_PREFIX } from "../../events/event.ts";
import { conversionProgress, stillConverting } from "../../history/conversion.ts";
import { readEvents } from "../../history/log.ts";
import type { Snapshot } from "../../history/snapshot.ts";
import { found, invalid } from "../../platform/errors.ts";
import { text, uuid } from "../../platform/input.ts";
import { type Page, type PageQuery, toPage } from "../../platform/paging.ts";
import { iso, isoOrNull } from "../../platform/time.ts";
import { requestId } from "../input.ts";
import { type Performing, performOnce } from "../requests.ts";
import { eraseFromFilters } from "./audit.ts";
import { deviceIdOf, eraseDeviceNames } from "./device.ts";
import { type ErasureRow, isErasure, stepErasure } from "./step.ts";

const MAX_EVENT_IDS = 1000;
/** The request takes so many steps itself, which completes all but large erasures before it is answered. */
const STEPS_IN_REQUEST = 8;

export const ErasureInput = v.pipe(
  v.strictObject({
    request_id: requestId,
    event_ids: v.optional(
      v.pipe(
        v.array(uuid),
        v.minLength(1),
        v.maxLength(MAX_EVENT_IDS),
        v.transform((ids) => [...new Set(ids)].sort()),
      ),
    ),
    resource: v.optional(
      v.pipe(
        v.strictObject({ type: text(200), id: text(200) }),
        v.description("Every event about it. The type `device` takes a device's readings and names."),
      ),
    ),
  }),
  v.check(({ event_ids, resource }) => !event_ids !== !resource, "must hold either event_ids or resource"),
);
export type ErasureInput = v.InferOutput<typeof ErasureInput>;

export type Erasure = Pick<
  ErasureRow,
  "id" | "status" | "resource_type" | "events" | "kept_readings" | "deliveries_ended" | "not_found"
> & { actor: string; created_at: string; finished_at: string | null };

function present(row: ErasureRow): Erasure {
  const { id, status, resource_type, events, kept_readings, deliveries_ended } = row;
  return {
    id,
    status,
    resource_type,
    events,
    kept_readings,
    deliveries_ended,
    not_found: status === "completed" && resource_type === null ? row.not_found : [],
    actor: row.actor_label,
    created_at: iso(row.created_at),
    finished_at: isoOrNull(row.finished_at),
  };
}

/** Otherwise an admin could keep the record of an action from reaching a collector. */
async function refuseAuditEvents(snapshot: Snapshot, ids: string[]): Promise<void> {
  const entry = (await readEvents(snapshot, ids)).values().find(({ type }) => type?.startsWith(AUDIT_PREFIX));
  if (entry) throw invalid("event_ids", `holds ${entry.id}, an audit event, which can't be erased`);
}

async function begin(performing: Performing, actor: Actor, input: ErasureInput): Promise<{ id: string }> {
  const { tx, ledger, workspace, snapshot, actionId: id, audit } = performing;
  const { request_id, event_ids = [], resource } = input;
  await refuseAuditEvents(snapshot, event_ids);
  const named = { resource_type: resource?.type ?? null, resource_id: resource?.id ?? null };
  const deviceId = deviceIdOf(named);
  const quoting = deviceId
    ? await eraseDeviceNames(performing, deviceId)
    : await eraseFromFilters(performing, { resource_id: resource ? [resource.id] : [], correlation_id: [] });
  await tx.insert(erasures).values({
    workspace_id: actor.workspace_id,
    id,
    ...named,
    log_until: resource ? workspace.next_position : 0,
    labels_until: workspace.next_labels,
    pending_ids: [...event_ids, ...quoting],
    not_found: [],
    actor_label: actor.label,
  });
  // A resource's ID may be the very thing to erase, so the entry has only its type.
  const scope = resource ? { resource_type: resource.type } : { event_ids };
  audit("erasure.started", { type: "erasure", id }, { request_id, ...scope });
  tx.afterCommit(() => ledger.app.signals.send("sweeps"));
  return { id };
}

/** A repeat gets the first request's erasure as it stands now. */
export async function startErasure(app: App, actor: Actor, input: ErasureInput): Promise<Erasure> {
  requireRole(actor, "admin");
  // Until then the old tables hold payloads too.
  if (await conversionProgress(app)) throw stillConverting();
  const { workspace_id } = actor;
  const content = app.keyring.fingerprint(workspace_id, JSON.stringify([input.event_ids, input.resource]));
  const request = { request_id: input.request_id, action: "erasure" as const, content };
  const { id } = await performOnce(app, actor, request, (performing) => begin(performing, actor, input));
  for (let left = STEPS_IN_REQUEST; left > 0; left--) {
    if (!(await stepErasure(app, { workspace_id, id }))) break;
  }
  return getErasure(app, actor, id);
}

export async function getErasure(app: App, actor: Actor, id: string): Promise<Erasure> {
  requireRole(actor, "viewer");
  return present(found(await app.db.select().from(erasures).where(isErasure(actor.workspace_id, id)), "erasure"));
}

/** Newest first. */
export async function listErasures(app: App, actor: Actor, { cursor, limit }: PageQuery): Promise<Page<Erasure>> {
  requireRole(actor, "viewer");
  const rows = await app.db
    .select()
    .from(erasures)
    .where(and(eq(erasures.workspace_id, actor.workspace_id), cursor ? lt(erasures.id, cursor) : undefined))
    .orderBy(desc(erasures.id))
    .limit(limit + 1);
  return toPage(rows.map(present), limit, (erasure) => erasure.id);
}
