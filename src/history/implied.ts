import { sql } from "drizzle-orm";
import { overRows, prepared } from "../db/statement.ts";
import type { Lease } from "../db/tables/cell/live.ts";
import { deliveryIdOf } from "../events/ids.ts";
import { routingIn } from "../events/lane-set.ts";
import { blockOf, holds } from "../events/positions.ts";
import { type LaneSpan, readLaneSpans } from "./lane-spans.ts";
import type { StoredEvent } from "./log.ts";
import { type PackedAttempt, unpackAttempts } from "./packed-attempts.ts";
import type { Snapshot } from "./snapshot.ts";

// Most deliveries have no row. An event's lane set implies them, and their state follows from the lane and the packed
// outcomes. A row in `deliveries` with the same ID overrides all of that.

export const IMPLIED_STATUSES = ["pending", "delivering", "delivered", "skipped"] as const;
export type ImpliedStatus = (typeof IMPLIED_STATUSES)[number];

export type RoutedEvent = Pick<StoredEvent, "id" | "position" | "lanes">;

/** A lane span with its lane's present state. A removed destination has no lane. */
export type LiveSpan = LaneSpan & {
  cursor: number | null;
  leases: Lease[];
  is_open: boolean;
  present_rule: string | null;
};

export type Routed<Event extends RoutedEvent> = { id: string; event: Event; span: LiveSpan; skipped: boolean };

export type Implied<Event extends RoutedEvent = StoredEvent> = Routed<Event> & {
  status: ImpliedStatus;
  lease: Lease | undefined;
  /** Set when it is delivered. */
  attempt: PackedAttempt | undefined;
};

type LaneNow = Omit<LiveSpan, keyof LaneSpan | "leases"> & { id: string; leases: string | null };

const readLanesNow = prepared<{ workspaceId: string }, LaneNow>(sql`
  select t.id, t.enabled and t.removed_at is null as is_open, t.rule as present_rule, l.cursor, l.leases
  from destinations t left join lateral (
    select cursor, leases from lanes where workspace_id = t.workspace_id and destination_id = t.id limit 1) as l on true
  where t.workspace_id = ${sql.placeholder("workspaceId")}`);

type PackKey = { workspace: number; lane: number; block: number };

const readPacks = overRows<PackKey, PackKey & { attempts: Buffer }>(
  { workspace: "int", lane: "int", block: "bigint" },
  (rows) => sql`select r.lane, r.block::float8, o.attempts from ${rows} cross join lateral (
    select attempts from outcomes where workspace = r.workspace and lane = r.lane and block = r.block limit 1) as o`,
);

export async function readLiveSpans({ db, log, workspaceId }: Snapshot): Promise<LiveSpan[]> {
  const [spans, lanes] = await db.send(readLaneSpans({ workspaces: [log.workspace] }), readLanesNow({ workspaceId }));
  const byId = new Map(lanes.map(({ id, leases, ...now }) => [id, { ...now, leases: JSON.parse(leases ?? "[]") }]));
  return spans.flatMap((span) => {
    const now = byId.get(span.destination_id);
    return now ? { ...span, ...now } : [];
  });
}

/** The event's deliveries to these lanes, whether or not a row overrides them. */
export function routedTo<Event extends RoutedEvent>(event: Event, spans: LiveSpan[]): Routed<Event>[] {
  const routed: Routed<Event>[] = [];
  for (const span of spans) {
    const routing = holds(span, event.position) && routingIn(event.lanes, span.lane);
    if (routing) routed.push({ id: deliveryIdOf(event.id, span.lane), event, span, skipped: routing === "skipped" });
  }
  return routed;
}

/** A delivery is `delivered` only on the evidence of an outcome, never because the cursor has passed it. */
export async function withStates<Event extends RoutedEvent>(
  { db, log }: Snapshot,
  routed: Routed<Event>[],
): Promise<Implied<Event>[]> {
  const keyOf = ({ lane, block }: Omit<PackKey, "workspace">): string => `${lane} ${block}`;
  const packOf = ({ span, event }: Routed<Event>): PackKey => ({
    workspace: log.workspace,
    lane: span.lane,
    block: blockOf(event.position),
  });
  const wanted = new Map(routed.flatMap((each) => (each.skipped ? [] : [[keyOf(packOf(each)), packOf(each)]])));
  const [packs = []] = wanted.size > 0 ? await db.send(readPacks([...wanted.values()])) : [];
  const attempts = new Map(packs.map((pack) => [keyOf(pack), unpackAttempts(pack.attempts)]));

  return routed.map((each): Implied<Event> => {
    const { position } = each.event;
    if (each.skipped) return { ...each, status: "skipped", lease: undefined, attempt: undefined };
    const attempt = attempts.get(keyOf(packOf(each)))?.get(position - blockOf(position));
    if (attempt) return { ...each, status: "delivered", lease: undefined, attempt };
    const lease = each.span.leases.find(({ positions }) => positions && holds(positions, position));
    return { ...each, status: lease ? "delivering" : "pending", lease, attempt };
  });
}
