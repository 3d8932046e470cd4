import { getTableColumns, sql } from "drizzle-orm";
import { assignments, columnTypes, matching, overRows } from "../db/statement.ts";
import { deliveries, events } from "../db/tables/history.ts";
import { destinationMinutes, lanes, workspaceMinutes, workspaceState } from "../db/tables/live.ts";
import type { NewEvent } from "../events/event.ts";
import type { Lane, LaneRow, Ledger, Loaded, Workspace } from "./ledger.ts";
import { closeLaneMinute } from "./tally.ts";

const DELIVERY_COLUMNS = [
  "workspace_id",
  "id",
  "destination_id",
  "device_id",
  "protocol",
  "event_type",
  "correlation_id",
  "rendering",
  "skipped_by",
] as const;

type NewDelivery = Pick<typeof deliveries.$inferSelect, (typeof DELIVERY_COLUMNS)[number]> & {
  mac: string;
  due_ms: number;
  envelope_bytes: number;
  is_alert: boolean;
};

export type NewRows = {
  events: NewEvent[];
  deliveries: NewDelivery[];
  workspaceMinutes: (typeof workspaceMinutes.$inferInsert)[];
  destinationMinutes: (typeof destinationMinutes.$inferInsert)[];
};

export function noNewRows(): NewRows {
  return { events: [], deliveries: [], workspaceMinutes: [], destinationMinutes: [] };
}

const list = (names: readonly string[]) => sql.raw(names.join(", "));

const EVENT_COLUMNS = Object.keys(getTableColumns(events)) as (keyof typeof events.$inferSelect)[];
const insertEvents = overRows<NewEvent>(
  { ...columnTypes(events, EVENT_COLUMNS), envelope: "json", content: "json" },
  (rows) => sql`
    with r as (select * from ${rows}),
    payload as (insert into payloads (workspace_id, event_id, envelope) select workspace_id, id, envelope from r),
    reading as (
      insert into readings (workspace_id, device_id, reading_ms, event_id, content, time_source, late)
      select workspace_id, device_id, reading_ms, id, content, time_source, late from r where reading_ms is not null)
    insert into events (${list(EVENT_COLUMNS)}) select ${list(EVENT_COLUMNS)} from r`,
);

const insertDeliveries = overRows<NewDelivery>(
  {
    ...columnTypes(deliveries, DELIVERY_COLUMNS),
    mac: "hex",
    due_ms: "float8",
    envelope_bytes: "int",
    is_alert: "bool",
  },
  (rows) => sql`
    with r as (select *, decode(mac, 'hex') as mac_bytes from ${rows}),
    queued as (
      insert into queue (workspace_id, delivery_id, destination_id, due_ms, envelope_bytes, is_alert, rendering, mac)
      select workspace_id, id, destination_id, due_ms, envelope_bytes, is_alert, rendering, mac_bytes
      from r where skipped_by is null)
    insert into deliveries (${list(DELIVERY_COLUMNS)}, mac, status, finished_at)
    select ${list(DELIVERY_COLUMNS)}, mac_bytes,
      case when skipped_by is null then 'pending' else 'skipped' end,
      case when skipped_by is not null then to_timestamp(due_ms / 1000) end
    from r`,
);

const WORKSPACE_COLUMNS = [
  "routing_version",
  "backlog",
  "reserved",
  "presence",
  "in_flight",
  "token_ms",
  "backlog_alerted",
  "tally_ms",
  "tally_events",
] as const;
const updateWorkspaces = overRows<Workspace>(
  { ...columnTypes(workspaceState, ["workspace_id", ...WORKSPACE_COLUMNS]), place: "tid" },
  (rows) => sql`update workspace_state set ${assignments(WORKSPACE_COLUMNS)}
    from ${matching("workspace_state", rows, ["workspace_id"], { placed: true })}`,
);

const LANE_COLUMNS = Object.keys(getTableColumns(lanes)).filter((name) => name !== "scheduled") as (keyof LaneRow)[];
const LANE_KEY: (keyof LaneRow)[] = ["workspace_id", "destination_id"];
const updateLanes = overRows<Lane>(
  { ...columnTypes(lanes, LANE_COLUMNS), leases: "json", tally: "json", place: "tid" },
  (rows) =>
    sql`update lanes set ${assignments(LANE_COLUMNS)} from ${matching("lanes", rows, LANE_KEY, { placed: true })}`,
);
const deleteLanes = overRows<LaneRow>(
  columnTypes(lanes, LANE_KEY),
  (rows) => sql`delete from lanes using ${matching("lanes", rows, LANE_KEY)}`,
);

// A minute comes twice only if the database's clock is set back.
const insertWorkspaceMinutes = overRows<typeof workspaceMinutes.$inferInsert>(
  columnTypes(workspaceMinutes, ["workspace_id", "minute_ms", "events"]),
  (rows) => sql`insert into workspace_minutes as m (workspace_id, minute_ms, events) select * from ${rows}
    on conflict (workspace_id, minute_ms) do update set events = m.events + excluded.events`,
);

const TALLIES = ["queued", "skipped", "delivered", "failed", "failed_attempts", "unknown_attempts"] as const;
const insertDestinationMinutes = overRows<typeof destinationMinutes.$inferInsert>(
  columnTypes(destinationMinutes, ["workspace_id", "destination_id", "minute_ms", ...TALLIES]),
  (rows) => sql`insert into destination_minutes as m (workspace_id, destination_id, minute_ms, ${list(TALLIES)})
    select workspace_id, destination_id, minute_ms, ${list(TALLIES.map((name) => `coalesce(${name}, 0)`))} from ${rows}
    on conflict (workspace_id, minute_ms, destination_id)
    do update set ${list(TALLIES.map((name) => `${name} = m.${name} + excluded.${name}`))}`,
);

/** Sends the events accepted so far with the next round trip, so that its reads find their deliveries. */
export function flushNewRows({ tx, rows }: Ledger): void {
  if (rows.events.length > 0) tx.defer(insertEvents(rows.events.splice(0)));
  if (rows.deliveries.length > 0) tx.defer(insertDeliveries(rows.deliveries.splice(0)));
}

function hasChanged<Row extends Loaded>(row: Row, columns: readonly (keyof Row & string)[]): boolean {
  return columns.some((name) => {
    const value = row[name];
    return (typeof value === "object" && value !== null ? JSON.stringify(value) : value) !== row.stored[name];
  });
}

export function flushLiveState(ledger: Ledger): void {
  const { tx, rows } = ledger;
  const workspaces = [...ledger.workspaces.values()];
  const changed: Lane[] = [];
  const ended: Lane[] = [];
  for (const workspace of workspaces) {
    for (const lane of workspace.lanes.values()) {
      if (lane.destination.removed_at && lane.backlog === 0) ended.push(lane);
      else if (hasChanged(lane, LANE_COLUMNS)) changed.push(lane);
    }
  }
  for (const lane of ended) closeLaneMinute(ledger, lane);
  const changedWorkspaces = workspaces.filter((workspace) => hasChanged(workspace, WORKSPACE_COLUMNS));
  if (changedWorkspaces.length > 0) tx.defer(updateWorkspaces(changedWorkspaces));
  if (changed.length > 0) tx.defer(updateLanes(changed));
  if (ended.length > 0) tx.defer(deleteLanes(ended));
  if (rows.workspaceMinutes.length > 0) tx.defer(insertWorkspaceMinutes(rows.workspaceMinutes));
  if (rows.destinationMinutes.length > 0) tx.defer(insertDestinationMinutes(rows.destinationMinutes));
}
