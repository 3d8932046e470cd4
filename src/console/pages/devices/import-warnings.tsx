/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import type { ImportWarning } from "../../../fleet/import-warnings.ts";
import { withQuery } from "../../http/visit.ts";
import { Callout } from "../../ui/blocks.tsx";

/** The button opens a new tab, since leaving the page would lose the chosen file. */
export const ImportWarnings: FC<{ warnings: ImportWarning[] }> = ({ warnings }) => (
  <>
    {warnings.map(({ destination_id, suggested_limits, message }) => (
      <Callout
        tone="warn"
        action={
          <a
            class="button"
            href={withQuery(`/destinations/${destination_id}/raise-limits`, { ...suggested_limits })}
            target="_blank"
            rel="noopener"
          >
            Raise limits
          </a>
        }
      >
        {message}
      </Callout>
    ))}
  </>
);
