import type { Queries } from "../db/connection.ts";
import { DEVICE_TYPES } from "../events/event-type.ts";
import { typeMatches } from "../events/routing.ts";
import { invalid } from "../platform/errors.ts";
import { readCatalogue } from "../queue/catalogue.ts";
import type { Example } from "../queue/enqueue.ts";

/** The patterns that match no listed type and none of Waybill's own. Without a catalogue no type counts as unknown. */
export async function unknownPatterns(db: Queries, workspaceId: string, patterns: string[]): Promise<string[]> {
  const listed = (await readCatalogue(db, workspaceId)).map(({ name }) => name);
  if (listed.length === 0) return [];
  const known = [...listed, ...DEVICE_TYPES];
  return patterns.filter((each) => !each.startsWith("waybill.") && !known.some((type) => typeMatches([each], type)));
}

/** What a test of this type sends. */
export async function exampleOf(db: Queries, workspaceId: string, type: string): Promise<Example> {
  const entry = (await readCatalogue(db, workspaceId)).find(({ name }) => name === type);
  if (!entry) throw invalid("event_type", "is not in the catalogue");
  if (entry.example === null) throw invalid("event_type", "has no example in the catalogue");
  return { type, payloadJson: entry.example, ocsf: entry.ocsf ?? undefined };
}
