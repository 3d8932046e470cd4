import { type KeptResponse, responses } from "../db/tables/cell/history.ts";
import { newId, timeOfId } from "../events/ids.ts";
import type { Lane } from "./ledger.ts";
import type { Part } from "./verdict.ts";
import { inserter } from "./writes.ts";

export type ResponseRow = { workspace_id: string; id: string; content: KeptResponse };

export const insertResponses = inserter<ResponseRow>(responses, { content: "json" });

/** The row for what the receiver answered to a failed request, if that may be kept. */
export function responseRowOf({ workspace }: Lane, { entries, result: { response } }: Part): ResponseRow | null {
  if (!response || (response.fromPrivateNetwork && !workspace.private_networks)) return null;
  // A response may quote any of the request's events, so it expires with the first of their payloads.
  const oldestMs = Math.min(...entries.map((entry) => timeOfId(entry.delivery_id)));
  return { workspace_id: workspace.workspace_id, id: newId(oldestMs), content: response.content };
}
