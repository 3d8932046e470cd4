import { type SQL, sql } from "drizzle-orm";
import type { ReadingOrder } from "../../protocol/reading-facts.ts";
import type { ClockReport } from "../../protocol/reading-time.ts";

// A device's reading order and last clock report are columns of `credentials`, whose row every accepted frame writes
// anyway. A frame writes the whole order to its own credential, so the highest `top_version` marks the current copy.

const ORDER_TYPES = {
  newest_reading_ms: "bigint",
  newest_position: "bigint",
  newest_version: "bigint",
  top_position: "bigint",
  top_version: "bigint",
};
const ORDER_COLUMNS = Object.keys(ORDER_TYPES);

export const TIMELINE_TYPES: Record<keyof TimelineRow, string> = {
  ...ORDER_TYPES,
  clock_value: "float8",
  clock_unit: "text",
  clock_received_ms: "float8",
};

export type StoredOrder = Record<keyof typeof ORDER_TYPES, string | null> & {
  /** No accepted frame of the device has a higher position. -1 if it has sent none. */
  used_position: string;
};

export type TimelineRow = Partial<Record<keyof typeof ORDER_TYPES, bigint | number>> & {
  clock_value?: number | null;
  clock_unit?: string;
  clock_received_ms?: number;
};

const orderColumns = (row: string): SQL =>
  sql.raw(`${ORDER_COLUMNS.map((name) => `${row}.${name}`).join(", ")},
    case when ${row}.highest_sequence < 0 then -1
      else (${row}.generation::bigint << 40) + ${row}.highest_sequence * 256 + 255 end as used_position`);

/** Selects the StoredOrder for the credential `c`. It looks for other credentials only if the device can have any. */
export const STORED_ORDER: SQL = sql`
  select * from (
    select ${orderColumns("c")}
    union all
    select ${orderColumns("other")} from credentials other
    where (c.generation > 0 or c.expires_ms is not null)
      and other.workspace_id = c.workspace_id and other.device_id = c.device_id) as copies
  order by top_version desc nulls last, used_position desc limit 1`;

/** For an update of `credentials` from TimelineRows named `r`. A frame without a time field keeps the last report. */
export const SET_TIMELINE: SQL = sql.raw(
  [
    ...ORDER_COLUMNS.map((name) => `${name} = r.${name}`),
    "clock_value = case when r.clock_unit is null then credentials.clock_value else r.clock_value end",
    "clock_unit = coalesce(r.clock_unit, credentials.clock_unit)",
    "clock_received_ms = coalesce(r.clock_received_ms, credentials.clock_received_ms)",
  ].join(", "),
);

/** Until a device reports a believed time, its versions are its positions and no order is stored. */
export function orderFrom(stored: StoredOrder): ReadingOrder {
  const { newest_reading_ms, newest_position, newest_version, top_position, top_version, used_position } = stored;
  return {
    newest:
      newest_position === null || newest_version === null
        ? null
        : { ms: Number(newest_reading_ms), position: BigInt(newest_position), version: BigInt(newest_version) },
    topPosition: BigInt(top_position ?? used_position),
    topVersion: BigInt(top_version ?? used_position),
  };
}

export function timelineRow(order: ReadingOrder, clock: ClockReport | null): TimelineRow {
  const { newest } = order;
  return {
    newest_reading_ms: newest?.ms,
    newest_position: newest?.position,
    newest_version: newest?.version,
    top_position: newest ? order.topPosition : undefined,
    top_version: newest ? order.topVersion : undefined,
    clock_value: clock?.value,
    clock_unit: clock?.unit,
    clock_received_ms: clock?.receivedMs,
  };
}
