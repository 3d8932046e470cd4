/** @jsxImportSource hono/jsx */

import type { FC, PropsWithChildren } from "hono/jsx";
import { Callout, Copyable } from "./blocks.tsx";
import { useVisit } from "./context.ts";
import { Dialog } from "./dialog.tsx";

type Props = { title: string; label: string; secret: string; back: string };

/** Goes above every secret that is shown once: secrets.js then keeps a stray key or click from losing it. */
export const CopyItNow: FC<{ what?: string; back: string }> = ({ what = "it", back }) => (
  <div data-secret={back}>
    {!useVisit().portal && <Callout tone="warn">Copy {what} now. Waybill can't show it again.</Callout>}
  </div>
);

/** "Done" loads the page behind it again, which has changed. */
export const ShownOnce: FC<PropsWithChildren<Props>> = ({ title, label, secret, back, children }) => (
  <Dialog title={title} back={back}>
    <CopyItNow back={back} />
    <Copyable label={label} text={secret} />
    {children}
    <div class="row">
      <a class="button primary" href={back}>
        Done
      </a>
    </div>
  </Dialog>
);
