/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { DestinationCause } from "../../../diagnostics/overview.ts";
import { nameOfCause, type Undelivered } from "../../../diagnostics/undelivered.ts";
import { withQuery } from "../../http/visit.ts";
import { Card, Stat } from "../../ui/blocks.tsx";
import { Table } from "../../ui/table.tsx";
import { count } from "../../ui/words.ts";

const LISTED_CAUSES = 12;

export function cappedCount(value: number, capped: boolean): string {
  return count(value) + (capped ? "+" : "");
}

export const UndeliveredStats: FC<{ of: Undelivered; destination_id?: string }> = ({ of, destination_id }) => (
  <>
    <Stat
      label="Dead letters"
      value={cappedCount(of.dead_letters, of.dead_letters_capped)}
      tone={of.dead_letters > 0 ? "bad" : undefined}
      href={withQuery("/deliveries", { destination_id, failure: "dead_letter" })}
    >
      That can be sent again
    </Stat>
    <Stat
      label="Unrecoverable"
      value={cappedCount(of.unrecoverable, of.unrecoverable_capped)}
      tone={of.unrecoverable > 0 ? "bad" : undefined}
      href={withQuery("/deliveries", { destination_id, failure: "unrecoverable" })}
    >
      That can't be sent again
    </Stat>
  </>
);

function rowsOf({ destination_id, kind, error_category, http_status }: DestinationCause): string {
  const cause = error_category ? { error_category, http_status } : { max_attempts: "0" };
  return withQuery("/deliveries", { destination_id, failure: kind, ...cause });
}

export const CausesCard: FC<{ causes: DestinationCause[]; oneDestination?: boolean }> = ({ causes, oneDestination }) =>
  causes.length === 0 ? null : (
    <Card
      title="Still undelivered, by cause"
      id="causes"
      aside={causes.length > LISTED_CAUSES && <small>The {LISTED_CAUSES} commonest</small>}
      flush
    >
      <Table
        label="Still undelivered, by cause"
        rows={causes.slice(0, LISTED_CAUSES)}
        columns={[
          {
            head: "Cause",
            cell: (row) => <a href={rowsOf(row)}>{nameOfCause(row).replace(/^./, (first) => first.toUpperCase())}</a>,
          },
          !oneDestination && { head: "Destination", cell: (row) => row.destination_name, look: "clip" },
          {
            head: "State",
            cell: (row) => (row.kind === "dead_letter" ? "Dead letter" : "Unrecoverable"),
            look: "wide",
          },
          { head: "Deliveries", cell: (row) => count(row.count), look: "number" },
        ]}
      />
    </Card>
  );
