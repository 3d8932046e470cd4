import type { Claim } from "../queue/claim.ts";
import type { Lane } from "../queue/ledger.ts";
import { isOrdered } from "../queue/ordering/resources.ts";
import type { Report } from "../queue/settle.ts";
import { LEAST_RATE_FOR_SERIES, tokensHeld } from "../queue/token-bucket.ts";
import type { Deliverer } from "./deliver.ts";
import type { Prepared } from "./prepare.ts";

// A series is one lease for several single requests, which are sent one after the other. A receiver that answers
// within milliseconds would otherwise spend most of its time waiting for the next commit.

const LONGEST = 8;
/** A lane with more requests at once than this already shares each commit among enough of them. */
const EVENTS_A_LANE = 32;
/** A shorter backlog is gone within a few commits anyway. */
const LEAST_BACKLOG = 16;
const EXPECTED_MS = 80;
/**
 * No request of a series starts later than this after its first, which bounds the delay of a pause. What is cut off
 * gets rows of its own, so a busy process's short stalls must fit.
 */
const LAST_START_MS = 1000;

/** How many requests each of the lane's next leases may hold. */
export function seriesLengthOf(lane: Lane, nowMs: number): number {
  const { workspace, destination, request_ms } = lane;
  const { limits, batch, retry } = destination;
  const isPlain = batch.max_events === 1 && !isOrdered(lane) && lane.failures_in_row === 0;
  // A crash costs each event of a series an attempt, which must not be its only one.
  if (!isPlain || request_ms === null || lane.backlog < LEAST_BACKLOG || retry.max_attempts === 1) return 1;
  if (Math.min(limits.rate_per_second, workspace.rate_per_second) < LEAST_RATE_FOR_SERIES) return 1;
  const length = Math.min(
    LONGEST,
    EVENTS_A_LANE / limits.concurrency,
    EXPECTED_MS / request_ms,
    // Even if every lease is a series, their requests fit in the half of the burst that is kept back.
    tokensHeld(lane.token_ms, limits.rate_per_second, nowMs) / limits.concurrency,
    tokensHeld(workspace.token_ms, workspace.rate_per_second, nowMs) / workspace.concurrency,
  );
  return Math.max(1, Math.floor(length));
}

/** Stops at the first request that does not succeed. `sinceStartMs` gives the time since the lease began. */
export async function sendSeries(
  deliver: Deliverer["deliver"],
  claim: Claim,
  { intact, events, parts: withheld, rendering }: Prepared,
  sinceStartMs: () => number,
): Promise<Pick<Report, "parts" | "unsent">> {
  const parts: Report["parts"] = withheld;
  // The last request's timeout may take the other half of the lease.
  const lastStartMs = Math.min(LAST_START_MS, (claim.lease.expires_ms - claim.lease.started_ms) / 2);
  for (let index = 0; index < intact.length; index++) {
    const after_ms = Math.max(0, Math.floor(sinceStartMs()));
    if (index > 0 && after_ms > lastStartMs) return { parts, unsent: intact.slice(index) };
    const next = index + 1;
    const [part] = await deliver(claim, {
      intact: intact.slice(index, next),
      events: events.slice(index, next),
      parts: [],
      rendering,
    });
    if (part) parts.push(Object.assign(part, { after_ms }));
    if (part?.result.outcome !== "delivered") return { parts, unsent: intact.slice(next) };
  }
  return { parts };
}
