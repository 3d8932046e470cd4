import { perApp } from "../app.ts";
import type { Span } from "../events/positions.ts";
import type { StoredEvent } from "../history/log.ts";
import { readFromLog, type Wanted, waitsInLog } from "./cursor.ts";
import { stoppageOf } from "./lane.ts";
import type { Lane, Ledger } from "./ledger.ts";
import { isOrdered } from "./ordering/resources.ts";

// Events don't change, so a process keeps what it has read beyond a claim, and what it has just accepted for a lane that
// keeps up. Most claims then read nothing.

/** All of a lane's events within the span that had no row when the lane's `rows_version` was this. */
export type Ahead = Span & { events: StoredEvent[]; rows_version: number };

const READ_AT_LEAST = 64;
/** For the whole process. */
const MOST_EVENTS = 30_000;

/** Accepted events are kept with their envelopes, so only small ones are, and only for a short backlog. */
const KEPT_ENVELOPE_BYTES = 2048;
const KEPT_BACKLOG = 2000;

/** `lanes` is by destination, the least recently used first. */
type Cache = { incarnation: string; lanes: Map<string, Ahead>; events: number };

const current = perApp((): { cache?: Cache } => ({}));

/** A database that has lost commits gives their positions to other events, so each incarnation has a new cache. */
function cacheOf({ app, incarnation }: Ledger): Cache {
  const held = current(app);
  if (held.cache?.incarnation !== incarnation) held.cache = { incarnation, lanes: new Map(), events: 0 };
  return held.cache;
}

function remove(cache: Cache, destinationId: string): Ahead | undefined {
  const ahead = cache.lanes.get(destinationId);
  cache.lanes.delete(destinationId);
  cache.events -= ahead?.events.length ?? 0;
  return ahead;
}

function keep(cache: Cache, lane: Lane, ahead: Ahead): void {
  remove(cache, lane.destination_id);
  const events = ahead.events.filter(({ position }) => position >= lane.cursor);
  if (events.length === 0) return;
  cache.lanes.set(lane.destination_id, { ...ahead, from: lane.cursor, events });
  cache.events += events.length;
  for (const oldest of cache.lanes.keys()) {
    if (cache.events <= MOST_EVENTS) break;
    remove(cache, oldest);
  }
}

function takeCached(cache: Cache, lane: Lane): Ahead {
  const { cursor, rows_version } = lane;
  const known = remove(cache, lane.destination_id);
  if (known?.rows_version !== rows_version || known.from > cursor || known.until < cursor) {
    return { from: cursor, until: cursor, events: [], rows_version };
  }
  if ((known.events[0]?.position ?? cursor) < cursor)
    known.events = known.events.filter((each) => each.position >= cursor);
  return known;
}

/** What the process knows of the lane from its cursor on, with what this transaction has added. */
function takeKnown(cache: Cache, lane: Lane): Ahead {
  const known = takeCached(cache, lane);
  const { accepted } = lane;
  if (accepted?.rows_version !== lane.rows_version || accepted.from > known.until || accepted.until <= known.until)
    return known;
  const added = accepted.events.filter(({ position }) => position >= known.until);
  return { ...known, until: accepted.until, events: known.events.concat(added) };
}

/** To be called with events that are about to be queued in the lane's log. */
export function keepAccepted(ledger: Ledger, lane: Lane, events: () => StoredEvent[]): void {
  // PostgreSQL computes an event's resource key as the log is read, and without it the event would be in no line.
  if (isOrdered(lane)) return;
  const { app, tx, nowMs } = ledger;
  const cache = cacheOf(ledger);
  const isSentSoon = lane.backlog < KEPT_BACKLOG && stoppageOf(lane, nowMs) === null;
  if (!isSentSoon || cache.events > MOST_EVENTS / 2 || !app.settings.roles.includes("worker")) return;
  const added = events();
  if (added.some((event) => event.envelope_bytes > KEPT_ENVELOPE_BYTES)) return;
  if (!lane.accepted) {
    lane.accepted = { from: lane.log_until, until: lane.log_until, events: [], rows_version: lane.rows_version };
    tx.afterCommit(() => keep(cache, lane, takeKnown(cache, lane)));
  }
  // Events in between were not kept, so these would leave a gap.
  if (lane.accepted.until !== lane.log_until) return;
  lane.accepted.events.push(...added);
  lane.accepted.until = (added.at(-1) as StoredEvent).position + 1;
}

/** The first `events` that wait in the log for each lane. Fewer mean that there are no more. */
export async function readLogHeads(ledger: Ledger, heads: { lane: Lane; events: number }[]): Promise<StoredEvent[][]> {
  const cache = cacheOf(ledger);
  const aheads = heads.map(({ lane }) => takeKnown(cache, lane));
  const wanted: (Wanted & { ahead: Ahead })[] = [];
  heads.forEach(({ lane, events }, index) => {
    const ahead = aheads[index] as Ahead;
    const missing = events - ahead.events.length;
    if (!waitsInLog(lane) || missing <= 0 || ahead.until >= lane.log_until) return;
    // Reading ahead pays only for a lane whose next claim comes soon.
    const isSlow = lane.breaker_until_ms !== null || cache.events > MOST_EVENTS / 2;
    wanted.push({
      lane,
      ahead,
      from: ahead.until,
      until: lane.log_until,
      events: isSlow ? missing : Math.max(missing, READ_AT_LEAST),
    });
  });
  const found = await readFromLog(ledger.tx, wanted);
  wanted.forEach(({ ahead, until, events: asked }, index) => {
    const events = found[index] as StoredEvent[];
    ahead.events = ahead.events.concat(events);
    ahead.until = events.length < asked ? until : (events.at(-1) as StoredEvent).position + 1;
  });
  // Kept only after the commit: the transaction may have read its own new events, whose positions a rollback would give to others.
  ledger.tx.afterCommit(() => heads.forEach(({ lane }, index) => void keep(cache, lane, aheads[index] as Ahead)));
  return heads.map(({ events }, index) => (aheads[index] as Ahead).events.slice(0, events));
}
