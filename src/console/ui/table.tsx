/** @jsxImportSource hono/jsx */
import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { queryOf, withQuery } from "../http/visit.ts";
import { useVisit } from "./context.ts";

/** `look` takes the classes `wide` (left out on a phone), `number`, `tight`, `clip`, `wrap` and `note`. */
export type Column<Row> = { head: Child; cell: (row: Row) => Child; look?: string };

type TableProps<Row> = {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  /** Lets a refresh keep each row, with its focus and selection. */
  rowId?: (row: Row) => string;
};

const Clipped: FC<{ content: Child }> = ({ content }) => (
  <div>
    <div class="clipped" title={typeof content === "string" ? content : undefined}>
      {content}
    </div>
  </div>
);

export function Table<Row>({ label, rows, columns, rowId }: TableProps<Row>): JSX.Element {
  const shown = columns.filter((column) => column !== false);
  return (
    <section class="table" tabindex={0} aria-label={label}>
      <table>
        <thead>
          <tr>
            {shown.map(({ head, look }) => (
              <th scope="col" class={look}>
                {head || <span class="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr id={rowId && `row-${rowId(row)}`}>
              {shown.map(({ cell, look }) => (
                <td class={look}>{look?.includes("clip") ? <Clipped content={cell(row)} /> : cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export const Pager: FC<{ next: string | null }> = ({ next }) => {
  const visit = useVisit();
  const { cursor, ...query } = queryOf(visit);
  if (!cursor && !next) return null;
  return (
    <nav class="card-foot row spread" aria-label="Pages">
      {cursor ? (
        <a class="button small" href={withQuery(visit.url.pathname, query)}>
          First page
        </a>
      ) : (
        <span />
      )}
      {next && (
        <a class="button small" rel="next" href={withQuery(visit.url.pathname, { ...query, cursor: next })}>
          Next page
        </a>
      )}
    </nav>
  );
};
