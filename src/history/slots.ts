import { sql } from "drizzle-orm";
import { type App, perApp } from "../app.ts";
import { prepared, type Read } from "../db/statement.ts";
import { type Codec, compileCodec } from "../protocol/codec.ts";
import type { SlotDefinition } from "../protocol/schema.ts";

export type Slot = { definition: SlotDefinition; codec: Codec };

/** By number. */
export type Slots = (Slot | undefined)[];

const readSlots = prepared<{ profileIds: string[] }, { profile_id: string; slot: number; definition: string }>(
  sql`select profile_id, slot, definition from slots where profile_id = any(${sql.placeholder("profileIds")}::uuid[])`,
);

/** A published slot never changes, so it is compiled once in each process. */
const slotsByProfile = perApp(() => new Map<string, Slots>());

/** The slots of a profile that have been loaded. `loadSlots` adds to the same array. */
export function knownSlots(app: App, profileId: string): Slots {
  const cache = slotsByProfile(app);
  const slots = cache.get(profileId) ?? [];
  cache.set(profileId, slots);
  return slots;
}

function compile(text: string): Slot {
  const definition: SlotDefinition = JSON.parse(text);
  return { definition, codec: compileCodec(definition) };
}

export async function loadSlots(app: App, read: Read, profileIds: Iterable<string>): Promise<void> {
  for (const row of await read(readSlots({ profileIds: [...new Set(profileIds)] }))) {
    knownSlots(app, row.profile_id)[row.slot] ??= compile(row.definition);
  }
}

/** For a database that may have lost commits, after which a slot's number can be published with another definition. */
export async function reloadSlots(app: App, read: Read): Promise<void> {
  const known = [...slotsByProfile(app)];
  const rows = await read(readSlots({ profileIds: known.map(([id]) => id) }));
  for (const [, slots] of known) slots.length = 0;
  for (const row of rows) knownSlots(app, row.profile_id)[row.slot] = compile(row.definition);
}
