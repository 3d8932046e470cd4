import { PERIOD_SIZE } from "../db/partitions.ts";

/*
 * A position is an event's place in its workspace's log. Positions rise under the workspace's lock, whatever the clock
 * does. The high bits name a period, and so a partition. The low bits count the workspace's events in that period.
 */

/** Indexes and outcomes are kept for blocks of positions. A block is named by its first. */
export const BLOCK_SIZE = 64;

/** The positions from `from` on and below `until`. */
export type Span = { from: number; until: number };

export function blockOf(position: number): number {
  return position - (position % BLOCK_SIZE);
}

export function spanOfBlock(block: number): Span {
  return { from: block, until: block + BLOCK_SIZE };
}

export function spanOfPeriod(period: number): Span {
  return { from: period * PERIOD_SIZE, until: (period + 1) * PERIOD_SIZE };
}

/** Empty, with `until` at or below `from`, if they have nothing in common. */
export function overlap(a: Span, b: Span): Span {
  return { from: Math.max(a.from, b.from), until: Math.min(a.until, b.until) };
}

export function isEmpty({ from, until }: Span): boolean {
  return until <= from;
}

export function holds({ from, until }: Span, position: number): boolean {
  return position >= from && position < until;
}
