import { type SQL, sql } from "drizzle-orm";

/**
 * For the row `w` of `workspace_state`, the lowest event ID that a queue row, a lane's cursor or a lease may still need,
 * or null. Nothing of the workspace from that ID on is removed until the waiting work has been recorded as failed.
 * A later era may have lower IDs than the event at the cursor.
 */
export const OLDEST_NEEDED: SQL = sql`least(
  (select encode(set_byte(uuid_send(delivery_id), 15, 0), 'hex')::uuid from queue
    where workspace_id = w.workspace_id order by delivery_id limit 1),
  (select least(
      (select id from events where workspace = w.number and position >= held.first order by position limit 1),
      (select first_id from generate_series(1, w.era) as later(era) cross join lateral (
        select block, first_id from blocks where workspace = w.number and era = later.era order by first_id limit 1) as b
        where block > held.first order by first_id limit 1))
    from (
      select min(least(
        case when l.cursor < l.log_until then l.cursor end,
        (select min((lease -> 'positions' ->> 'from')::float8) from json_array_elements(l.leases::json) as lease)
      ))::bigint as first
      from lanes l where l.workspace_id = w.workspace_id) as held
    where held.first is not null))`;
