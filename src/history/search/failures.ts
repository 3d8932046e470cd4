import { type SQL, sql } from "drizzle-orm";
import { TEST_TYPE } from "../../events/event.ts";
import type { Snapshot } from "../snapshot.ts";

export const MAX_MANUAL_CYCLES = 3;

/** What has become of a failure. Failed tests and replays are none of these, nor are a removed destination's failures. */
export const FAILURE_KINDS = ["dead_letter", "unrecoverable", "dismissed"] as const;
export type FailureKind = (typeof FAILURE_KINDS)[number];

/** In SQL, whether an earlier cycle delivered the failed delivery `d`, so that only its replay failed. */
export const HAS_ARRIVED: SQL = sql`(d.cycle > 1 and coalesce((
  select true from attempts a where a.workspace_id = d.workspace_id and a.delivery_id = d.id and a.outcome = 'delivered'
  limit 1), false))`;

/** In SQL, the kind of the failed delivery `d`: one of FAILURE_KINDS, `test`, or null. */
export function failureKind({ workspaceId, firstLiveId }: Snapshot): SQL {
  const isTo = (which: SQL): SQL =>
    sql`d.destination_id = any(array(select id from destinations where workspace_id = ${workspaceId} and ${which}))`;
  return sql`case
    when d.event_type = ${TEST_TYPE} then 'test'
    when d.dismissed_at is not null then 'dismissed'
    when ${isTo(sql`removed_at is not null`)} or ${HAS_ARRIVED} then null
    when d.id < ${firstLiveId} or d.manual_cycles >= ${MAX_MANUAL_CYCLES} or ${isTo(sql`not enabled`)} then 'unrecoverable'
    else 'dead_letter' end`;
}

/** In SQL, the status that refused the latest attempt of the delivery `d`. Null if no answer did. */
export const REFUSING_STATUS: SQL = sql`case when d.error_category in ('http_transient', 'http_permanent') then (
  select a.http_status from attempts a where a.workspace_id = d.workspace_id and a.delivery_id = d.id
  order by a.number desc limit 1) end`;
