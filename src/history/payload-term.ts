import type { workspaceState } from "../db/tables/cell/live.ts";
import type { Settings } from "../platform/settings.ts";

export type OwnTerm = Pick<typeof workspaceState.$inferSelect, "payload_retention_seconds" | "own_payloads_before_ms">;

type Installation = Pick<Settings, "payloadRetentionSeconds">;
type Chosen = Pick<OwnTerm, "payload_retention_seconds">;

/** A workspace may shorten the installation's term, and never lengthen it. */
export function payloadTermSeconds({ payloadRetentionSeconds }: Installation, workspace: Chosen): number {
  return Math.min(payloadRetentionSeconds, workspace.payload_retention_seconds ?? Infinity);
}

/** The workspace's payloads that were accepted at or before the result have expired. */
export function payloadsExpiredUpToMs(installation: Installation, workspace: Chosen, trustedMs: number): number {
  return trustedMs - payloadTermSeconds(installation, workspace) * 1000;
}
