import { type Actor, forbidden } from "../accounts/actor.ts";

/** For a request's digest and its audit entry, which say nothing of an override that was not asked for. */
export type Override = { override_cycle_limit: true } | undefined;

/** The limit protects the installation from a workspace, so the workspace's own admins can't lift it. */
export function overrideOf({ kind }: Actor, input: { override_cycle_limit?: boolean }): Override {
  if (!input.override_cycle_limit) return undefined;
  if (kind === "operator" || kind === "platform_key") return { override_cycle_limit: true };
  throw forbidden("Only the operator or a platform admin may pass override_cycle_limit.");
}
