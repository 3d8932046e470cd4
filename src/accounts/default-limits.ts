import { workspaceState } from "../db/tables/cell/live.ts";

/** The limits of a new workspace, as the table's defaults give them. */
export const DEFAULT_LIMITS = {
  concurrency: Number(workspaceState.concurrency.default),
  rate_per_second: Number(workspaceState.rate_per_second.default),
  max_pending: Number(workspaceState.max_pending.default),
};
