import { and, desc, eq, gte, lt } from "drizzle-orm";
import * as v from "valibot";
import { type Actor, requireRole } from "../accounts/actor.ts";
import { authorizedTransaction } from "../accounts/authorized-transaction.ts";
import type { App } from "../app.ts";
import { trustedNowMs } from "../db/clock.ts";
import { captures, devices } from "../db/tables/cell/fleet.ts";
import { firstIdAt } from "../events/ids.ts";
import { found } from "../platform/errors.ts";
import { integer } from "../platform/input.ts";
import { type Page, type PageQuery, toPage } from "../platform/paging.ts";
import { historyWindowOf } from "./history-window.ts";
import { whereDevice } from "./scope.ts";

export const NewCapture = v.strictObject({
  duration_seconds: v.optional(integer(1, 3600), 3600),
  max_frames: v.optional(integer(1, 200), 200),
});

export type CaptureState = { started_at: Date; ends_at: Date; frames_left: number };

type Stored = typeof captures.$inferSelect;

/** Its times are by the gateway's clock. `event_id` is the first event of an accepted frame. */
export type CapturedFrame = Pick<
  Stored,
  "id" | "wire_id" | "sequence" | "slot" | "frame_bytes" | "source" | "result"
> & {
  event_id: string | null;
  received_at: Date;
  authenticated_at: Date;
  decoded_at: Date | null;
};

/** Null unless a capture is running. */
export function captureOf(device: typeof devices.$inferSelect, nowMs: number): CaptureState | null {
  const { capture_from_ms: fromMs, capture_until_ms: untilMs, capture_frames_left: frames_left } = device;
  if (fromMs === null || untilMs === null || untilMs <= nowMs || frames_left <= 0) return null;
  return { started_at: new Date(fromMs), ends_at: new Date(untilMs), frames_left };
}

/** Takes the place of a capture that is running. */
export function startCapture(
  app: App,
  actor: Actor,
  id: string,
  input: v.InferOutput<typeof NewCapture>,
): Promise<CaptureState> {
  return authorizedTransaction(app, actor, "admin", async ({ tx, ledger: { nowMs }, audit }) => {
    const untilMs = nowMs + input.duration_seconds * 1000;
    const capture = { capture_from_ms: nowMs, capture_until_ms: untilMs, capture_frames_left: input.max_frames };
    found(await tx.update(devices).set(capture).where(whereDevice(actor, id)).returning(), "device");
    audit("device.capture_started", { type: "device", id }, input);
    return { started_at: new Date(nowMs), ends_at: new Date(untilMs), frames_left: input.max_frames };
  });
}

export function stopCapture(app: App, actor: Actor, id: string): Promise<void> {
  return authorizedTransaction(app, actor, "admin", async ({ tx, audit }) => {
    const none = { capture_from_ms: null, capture_until_ms: null, capture_frames_left: 0 };
    found(await tx.update(devices).set(none).where(whereDevice(actor, id)).returning(), "device");
    audit("device.capture_stopped", { type: "device", id });
  });
}

function toFrame(row: Stored): CapturedFrame {
  const { workspace_id: _workspace, device_id: _device, received_ms, authenticated_ms, decoded_ms, ...frame } = row;
  return {
    ...frame,
    event_id: row.result === "accepted" ? row.id : null,
    received_at: new Date(received_ms),
    authenticated_at: new Date(authenticated_ms),
    decoded_at: decoded_ms === null ? null : new Date(decoded_ms),
  };
}

/** Newest first. */
export async function listCaptures(
  app: App,
  actor: Actor,
  id: string,
  { cursor, limit }: PageQuery,
): Promise<Page<CapturedFrame>> {
  requireRole(actor, "viewer");
  const [{ beganMs }, trustedMs] = await Promise.all([historyWindowOf(app.db, actor, id), trustedNowMs(app.db)]);
  const oldest = firstIdAt(Math.max(beganMs, trustedMs - app.settings.historyRetentionSeconds * 1000));
  const ofDevice = and(eq(captures.workspace_id, actor.workspace_id), eq(captures.device_id, id));
  const rows = await app.db
    .select()
    .from(captures)
    .where(and(ofDevice, gte(captures.id, oldest), cursor ? lt(captures.id, cursor) : undefined))
    .orderBy(desc(captures.id))
    .limit(limit + 1);
  return toPage(rows.map(toFrame), limit, (frame) => frame.id);
}
