/** Sorting, paging and searching by name, with the same result whatever the database's locale. */
import { type Column, type SQL, sql } from "drizzle-orm";
import * as v from "valibot";
import { name, uuid } from "../platform/input.ts";
import { paging } from "../platform/paging.ts";

type Named = { name: Column; id: Column };
type NameKey = [name: string, id: string];

/** Unicode's default order, with digits read as numbers: `Äpfel 2`, `Äpfel 10`, `apple`, `Zebra`. */
export function collated(text: Column | SQL): SQL {
  return sql`(${text} collate waybill_names)`;
}

export function nameOrder(table: Named): SQL {
  return sql`${collated(table.name)}, ${table.id}`;
}

const collator = new Intl.Collator("en", { numeric: true });

/** The same order, for a list that is already in memory. */
export function compareNames(a: { name: string }, b: { name: string }): number {
  return collator.compare(a.name, b.name);
}

/** The query fields of a list in order of name. */
export const byName = paging(v.strictTuple([name, uuid]));
export const NameQuery = v.strictObject(byName);
export type NameQuery = v.InferOutput<typeof NameQuery>;

export function nameKey(row: { name: string; id: string }): NameKey {
  return [row.name, row.id];
}

export function afterName(table: Named, cursor: NameKey | undefined): SQL | undefined {
  return cursor && sql`(${nameOrder(table)}) > (${cursor[0]}, ${cursor[1]}::uuid)`;
}

// Lower and then upper case also joins ß with ss, and ς with σ. Character 775 is the dot that Turkish İ leaves behind.
// Text that has one byte for each character is ASCII, and needs none of that slower work.
function caseFolded(text: Column | SQL): SQL {
  return sql`case when octet_length(${text}) = length(${text}) then upper(${text} collate "C")
    else replace(upper(lower(normalize(${text}, nfkc) collate waybill_names)), chr(775), '') collate "C" end`;
}

/** Whether a column holds this text, ignoring case in every script. */
export function containsText(column: Column | SQL, part: string): SQL {
  return sql`strpos(${caseFolded(column)}, (select ${caseFolded(sql`${part}::text`)})) > 0`;
}
