import * as v from "valibot";
import { queryInteger, uuid } from "./input.ts";

export type Page<Row> = { data: Row[]; next_cursor: string | null };

const NOT_A_CURSOR = "must be the next_cursor of an earlier page of this list";

/** The query fields of a list whose rows are ordered by a key of this shape. */
export function paging<Key extends v.GenericSchema>(key: Key) {
  const cursor: v.GenericSchema<string, v.InferOutput<Key>> = v.pipe(
    v.string(),
    v.description("The `next_cursor` of the page before."),
    v.transform((encoded) => Buffer.from(encoded, "base64url").toString()),
    v.parseJson(undefined, NOT_A_CURSOR),
    v.check((value) => v.is(key, value), NOT_A_CURSOR),
    v.transform((value) => v.parse(key, value)),
  );
  return { cursor: v.optional(cursor), limit: v.optional(queryInteger(1, 1000), "50") };
}

/** For a list that is ordered by ID and has no filters. */
export const PageQuery = v.strictObject(paging(uuid));
export type PageQuery = v.InferOutput<typeof PageQuery>;

export function cursorOf(key: unknown): string {
  return Buffer.from(JSON.stringify(key)).toString("base64url");
}

/** `rows` come from a query for `limit + 1`, so the last page is known to be the last. */
export function toPage<Row>(rows: Row[], limit: number, keyOf: (row: Row) => unknown): Page<Row> {
  const data = rows.slice(0, limit);
  const last = rows.length > limit ? data.at(-1) : undefined;
  return { data, next_cursor: last ? cursorOf(keyOf(last)) : null };
}
