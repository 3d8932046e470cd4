/** @jsxImportSource hono/jsx */
import type { FC, PropsWithChildren } from "hono/jsx";
import { Callout, Copyable } from "./blocks.tsx";
import { Dialog } from "./dialog.tsx";

type Props = { title: string; label: string; secret: string; back: string };

/** "Done" loads the page behind it again, which has changed. */
export const ShownOnce: FC<PropsWithChildren<Props>> = ({ title, label, secret, back, children }) => (
  <Dialog title={title} back={back}>
    <Callout tone="warn">Copy it now. Waybill can't show it again.</Callout>
    <Copyable label={label} text={secret} />
    {children}
    <div class="row">
      <a class="button primary" href={back}>
        Done
      </a>
    </div>
  </Dialog>
);
