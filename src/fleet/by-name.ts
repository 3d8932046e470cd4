import { type Column, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { name, uuid } from "../platform/input.ts";
import { paging } from "../platform/paging.ts";

type NameKey = [name: string, id: string];

/** The query fields of a list in order of name. */
export const byName = paging(v.strictTuple([name, uuid]));

export function nameKey(row: { name: string; id: string }): NameKey {
  return [row.name, row.id];
}

export function afterName(table: { name: Column; id: Column }, cursor: NameKey | undefined): SQL | undefined {
  return cursor && sql`(${table.name}, ${table.id}) > (${cursor[0]}, ${cursor[1]}::uuid)`;
}
