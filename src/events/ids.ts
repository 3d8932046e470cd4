import { hash, randomInt } from "node:crypto";

/*
 * History keys are UUIDv7 made from the database's time, so time filters, paging and cleaning are key ranges:
 *
 *   tttttttt-tttt-7ccc-8ccc-rrrrrrrrbbdd
 *
 * t: milliseconds. c: a counter that keeps one process's keys in order. r: random.
 * b: a reading's place in its frame. d: 00 for an event, and for a delivery its lane's number plus one,
 * or a spare value if it was backfilled.
 * So a frame's events and an event's deliveries are key ranges too, and need no index of their own.
 */

const HEX_BYTE = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

let lastMs = -1;
let timePart = "";
let counter = 0;

function timePrefix(ms: number): string {
  const hex = Math.max(0, Math.floor(ms)).toString(16).padStart(12, "0");
  return `${hex.slice(0, 8)}-${hex.slice(8)}`;
}

export function newId(nowMs: number): string {
  if (Math.floor(nowMs) !== lastMs) {
    lastMs = Math.floor(nowMs);
    timePart = timePrefix(nowMs);
  }
  // The counter never restarts, since transactions of two milliseconds may interleave.
  counter = (counter + 1) % 2 ** 24;
  const count = counter.toString(16).padStart(6, "0");
  const random = randomInt(2 ** 32)
    .toString(16)
    .padStart(8, "0");
  return `${timePart}-7${count.slice(0, 3)}-8${count.slice(3)}-${random}0000`;
}

/** The lowest key of a millisecond: `id >= firstIdAt(from) and id < firstIdAt(to)` is a time range. */
export function firstIdAt(ms: number): string {
  return `${timePrefix(ms)}-0000-0000-000000000000`;
}

let lastPrefix = "-";
let lastTime = 0;

/** The IDs of one commit share their time, so the last is remembered. */
export function timeOfId(id: string): number {
  if (!id.startsWith(lastPrefix)) {
    lastPrefix = id.slice(0, 13);
    lastTime = Number.parseInt(id.slice(0, 8) + id.slice(9, 13), 16);
  }
  return lastTime;
}

export function readingEventId(frameId: string, batchIndex: number): string {
  return `${frameId.slice(0, 32)}${HEX_BYTE[batchIndex]}00`;
}

/** The IDs of a frame's readings and their deliveries. Undefined if the text can't be a frame's ID. */
export function frameRangeOf(text: string): { from: string; before: string } | undefined {
  const isFrameId = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{8}0000$/.test(text);
  return isFrameId ? { from: text, before: `${text.slice(0, 32)}ffff` } : undefined;
}

export function deliveryIdOf(eventId: string, lane: number): string {
  return eventId.slice(0, 34) + HEX_BYTE[lane + 1];
}

/** An ID for a delivery that no lane set implies. It counts down, and so away from the lanes in use. */
export function spareDeliveryId(eventId: string, isTaken: (id: string, lane: number) => boolean): string | undefined {
  // The last byte stays below ff, at which ranges of an event's deliveries end.
  for (let lane = 0xfd; lane >= 0; lane--) {
    if (!isTaken(deliveryIdOf(eventId, lane), lane)) return deliveryIdOf(eventId, lane);
  }
  return undefined;
}

export function batchIndexOf(readingId: string): number {
  return Number.parseInt(readingId.slice(32, 34), 16);
}

export function eventIdOf(deliveryId: string): string {
  return `${deliveryId.slice(0, 34)}00`;
}

/** A version 8 UUID that is the same for the same events, in any order. */
export function batchId(eventIds: string[]): string {
  const hex = hash("sha256", eventIds.toSorted().join());
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
