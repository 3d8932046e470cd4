import { PROTOCOLS } from "../db/tables/cell/history.ts";
import type { NewEvent } from "../events/event.ts";
import { newId, timeOfId } from "../events/ids.ts";
import { ANY_LANE, laneSetOf, termOf } from "../events/lane-set.ts";
import { BLOCK_SIZE, blockOf, spanOfPeriod } from "../events/positions.ts";
import type { Ledger, Workspace } from "./ledger.ts";
import type { EventRow } from "./writes.ts";

/** The bits of an event's lane set, and the set itself. Events that are routed alike can share one. */
export type LaneSet = { bits: number[]; hex: string };

/** IDs wait out a step back of the clock up to this. A larger one begins a new era. */
const WAITED_OUT_MS = 2000;

export function toLaneSet(bits: number[]): LaneSet {
  return { bits, hex: laneSetOf(bits) };
}

/**
 * The ID for a workspace's next event. Events must be appended in the order of their IDs, since IDs rise with positions
 * within an era. Unused IDs do no harm.
 */
export function nextEventId({ stampMs }: Ledger, workspace: Workspace): string {
  const last = workspace.last_id;
  let id = newId(stampMs);
  if (last !== null && id <= last) {
    const lastMs = timeOfId(last);
    // Only a transaction's first ID can begin an era: its earlier IDs may not have been appended yet.
    if (lastMs - stampMs > WAITED_OUT_MS && last === workspace.stored.last_id) {
      workspace.era += 1;
      workspace.next_position = blockOf(workspace.next_position + BLOCK_SIZE - 1);
    } else {
      id = newId(lastMs);
      // Another process's counter may be ahead of this one's.
      if (id <= last) id = newId(lastMs + 1);
    }
  }
  workspace.last_id = id;
  return id;
}

/** Gives the event the next position. Its device's labels must have been numbered. */
export function append(ledger: Ledger, workspace: Workspace, event: NewEvent, lanes: LaneSet): EventRow {
  const { rows } = ledger;
  const position = Math.max(workspace.next_position, spanOfPeriod(ledger.period).from);
  workspace.next_position = position + 1;
  const block = blockOf(position);
  const protocol = PROTOCOLS.indexOf(event.protocol);
  const { id, reading } = event;
  const row: EventRow = {
    workspace: workspace.number,
    position,
    id,
    protocol,
    type: reading ? null : event.type,
    correlation_id: event.correlation_id,
    resource_type: event.resource?.type ?? null,
    resource_id: event.resource?.id ?? null,
    key_id: event.key_id ?? null,
    labels: event.labels,
    envelope_bytes: Buffer.byteLength(event.envelope),
    lanes: lanes.hex,
    mac: "",
    reading_ms: reading?.reading_ms ?? null,
    origin: reading?.origin ?? null,
    record: reading?.record ?? null,
  };
  row.mac = ledger.app.keyring.eventMac(workspace.workspace_id, row, event.envelope);
  rows.events.push(row);
  rows.envelopes.set(id, event.envelope);
  if (!reading) rows.payloads.push({ workspace: workspace.number, position, envelope: event.envelope });
  if (position === block) rows.blocks.push({ workspace: workspace.number, era: workspace.era, first_id: id, block });

  if (workspace.posted?.block !== block) workspace.posted = { block, terms: new Set() };
  const { terms } = workspace.posted;
  const post = (bit: number): void => {
    const term = termOf(bit, protocol);
    if (terms.has(term)) return;
    terms.add(term);
    rows.postings.push({ workspace: workspace.number, term, block });
  };
  if (lanes.bits.length > 0) post(ANY_LANE);
  for (const bit of lanes.bits) post(bit);
  return row;
}
