import { memberOf } from "../../platform/json-source.ts";
import { inByteGroups } from "../byte-groups.ts";
import { loadContents } from "../contents.ts";
import { commonIds, type IdRange, type StoredEvent } from "../log.ts";
import { readerOf, type Snapshot } from "../snapshot.ts";
import { findEvents } from "./events.ts";
import type { EventFilter } from "./log-scan.ts";

/** No index serves a search of text, so one request reads at most this much, and the next goes on from there. */
export const TEXT_SEARCH_EVENTS = 10_000;
const TEXT_SEARCH_BYTES = 32 * 1024 * 1024;
const EVENTS_AT_ONCE = 1000;

/** `stoppedAt` is the last event that was read, if older ones are left. */
export type TextMatches = { events: StoredEvent[]; stoppedAt: string | null };

/** The same folding as `containsText` does in SQL. */
function caseFolded(text: string): string {
  return text.normalize("NFKC").toLowerCase().toUpperCase().replaceAll("\u0307", "");
}

/** Many publishers write `ö` as `\u00f6`. */
function unescaped(json: string): string {
  return json.replace(/\\(u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));
}

/** Newest first: the filter's events whose payload holds the text, in any case. Expired payloads hold nothing. */
export async function findByText(
  snapshot: Snapshot,
  { text, ...filter }: EventFilter & { text: string },
  range: IdRange,
  limit: number,
): Promise<TextMatches> {
  const wanted = caseFolded(text);
  const events: StoredEvent[] = [];
  const read = { events: 0, bytes: 0 };
  let ids = commonIds(range, { from: snapshot.firstLiveId });
  for (;;) {
    const candidates = await findEvents(snapshot, filter, ids, EVENTS_AT_ONCE);
    for (const group of inByteGroups(candidates)) {
      const stored = group.map((event) => ({ log: snapshot.log, event }));
      const contents = await loadContents(snapshot.app, readerOf(snapshot), stored);
      for (const [index, event] of group.entries()) {
        if (read.events >= TEXT_SEARCH_EVENTS || read.bytes >= TEXT_SEARCH_BYTES)
          return { events, stoppedAt: ids.before };
        const content = contents[index];
        const payload = content?.state === "available" ? memberOf(content.envelope, "payload") : "";
        if (caseFolded(unescaped(payload)).includes(wanted)) {
          if (events.length === limit) return { events, stoppedAt: ids.before };
          events.push(event);
        }
        read.events += 1;
        read.bytes += event.envelope_bytes;
        ids = { ...ids, before: event.id };
      }
    }
    if (candidates.length < EVENTS_AT_ONCE) return { events, stoppedAt: null };
  }
}
