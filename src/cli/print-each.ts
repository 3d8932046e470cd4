import { type NameQuery, nameKey } from "../db/names.ts";
import type { Page } from "../platform/paging.ts";

const PAGE_SIZE = 200;

/** Prints every row of a list in order of name, as a line of JSON. */
export async function printEach<Row extends { id: string; name: string }>(
  read: (query: NameQuery) => Promise<Page<Row>>,
  shown: (row: Row) => object = (row) => row,
): Promise<void> {
  let cursor: NameQuery["cursor"];
  do {
    const { data, next_cursor } = await read({ cursor, limit: PAGE_SIZE });
    for (const row of data) console.log(JSON.stringify(shown(row)));
    cursor = next_cursor ? data.map(nameKey).at(-1) : undefined;
  } while (cursor);
}
