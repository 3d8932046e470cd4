import type { Destination } from "../db/tables/destinations.ts";
import { timeOfId } from "../events/ids.ts";
import { MINUTE_MS } from "../platform/time.ts";
import { describeForecast } from "../queue/forecast-text.ts";
import { stoppageOf } from "../queue/lane.ts";
import type { LaneRow } from "../queue/ledger.ts";
import { type Advice, advice, causeOf, counted } from "./advice.ts";
import type { DeadLetters } from "./backlogs.ts";
import type { HealthFacts } from "./health.ts";
import type { LiveState } from "./live-state.ts";
import { adviceOnStoppage } from "./stoppage.ts";

type Evidence = {
  facts: HealthFacts;
  destination: Destination;
  lane: LaneRow;
  dead: DeadLetters;
  live: LiveState;
  nowMs: number;
};

/** Fewer in a row are routine for a receiver that has worked before. */
const FAILURES_WORTH_ATTENTION = 3;

function deadLetters({ dead, lane, destination }: Evidence): Advice | null {
  if (dead.newest_id === null) return null;
  const cause = dead.error_category ? causeOf(dead.error_category, dead.http_status).text : "";
  if (dead.only_tests) {
    // Nobody misses a test, so it matters only until something gets through.
    const isMended = (lane.last_success_ms ?? 0) > timeOfId(dead.newest_id);
    return isMended ? null : advice("test_failed", "test", "A test failed.", cause, "Then test again.");
  }
  return advice(
    "dead_letters",
    "sweep",
    `${dead.capped ? "Over " : ""}${counted(dead.count, "delivery has", "deliveries have")} failed and can be sent again.`,
    cause,
    destination.auto_recover && lane.exhausted_since_ms !== null
      ? "Those that ran out of attempts or time in this outage go again by themselves. Sweep any others when the cause is mended."
      : "Sweep when the cause is mended.",
  );
}

/** Failures that have not tripped the breaker, or never will where it is set high. */
function failing({ facts: { breaker, backlog, last_success_at } }: Evidence): Advice | null {
  const isPassing = last_success_at !== null && breaker.failures_in_row < FAILURES_WORTH_ATTENTION;
  if (!breaker.error_category || backlog === 0 || isPassing) return null;
  return advice(
    "failing",
    "view_deliveries",
    `${counted(breaker.failures_in_row, "request")} in a row failed.`,
    causeOf(breaker.error_category, breaker.http_status).text,
    "Waybill retries by itself.",
  );
}

function fallingBehind({ facts: { falling_behind: forecast, backlog } }: Evidence): Advice | null {
  if (!forecast) return null;
  const { growth_per_second: growth, suggested_limits } = forecast;
  const item = advice(
    "falling_behind",
    suggested_limits && "raise_limits",
    `${counted(backlog, "delivery waits", "deliveries wait")}${growth > 0 ? `, and ${growth} more each second` : ""}.`,
    describeForecast(forecast),
    suggested_limits
      ? "Raise its limits, or send in batches."
      : "Get it sending again, or have the operator raise outage_reserve.",
  );
  return { ...item, ...forecast };
}

function belowIncoming({ facts, destination, live }: Evidence): Advice | null {
  if (facts.backlog === 0 || facts.incoming_per_second <= facts.limit_per_second) return null;
  const isOwn = destination.limits.rate_per_second < live.workspace.rate_per_second;
  return advice(
    "limits_below_incoming",
    isOwn ? "edit_destination" : "raise_limits",
    `${facts.incoming_per_second} events a second come in, and the limits let ${facts.limit_per_second} leave.`,
    isOwn ? "Raise the destination's rate_per_second," : "Have the operator raise the workspace's rate_per_second,",
    "or send in batches.",
  );
}

function slowReceiver({ facts, destination, lane, nowMs }: Evidence): Advice | null {
  const { concurrency } = destination.limits;
  if (facts.in_flight < concurrency || nowMs - (lane.due_ms ?? nowMs) < MINUTE_MS) return null;
  return advice(
    "concurrency_limit",
    "edit_destination",
    `Deliveries wait over a minute while the limit of ${counted(concurrency, "request")} at a time is in use.`,
    "Raise the concurrency, send in batches, or have the receiver answer sooner.",
  );
}

/** What needs attention at one destination, the most pressing first. */
export function attentionFor(evidence: Evidence): Advice[] {
  if (!evidence.facts.enabled) return [];
  const stoppage = stoppageOf(evidence.lane, evidence.nowMs);
  return [
    stoppage ? adviceOnStoppage(stoppage, evidence.lane) : failing(evidence),
    fallingBehind(evidence),
    deadLetters(evidence),
    belowIncoming(evidence) ?? (stoppage ? null : slowReceiver(evidence)),
  ].filter((item) => item !== null);
}
