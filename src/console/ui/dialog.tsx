/** @jsxImportSource hono/jsx */
import type { FC, PropsWithChildren } from "hono/jsx";
import { isHtmx } from "../http/visit.ts";
import { Card } from "./blocks.tsx";
import { useVisit } from "./context.ts";
import { Actions, Form } from "./form.tsx";
import { Page } from "./page.tsx";

export const IN_DIALOG = { "hx-target": "#dialog", "hx-swap": "innerHTML", "hx-sync": "drop" };

type DialogProps = PropsWithChildren<{ title: string; back: string }>;

/** Opens over the page, or is a page of its own where scripts are off. */
export const Dialog: FC<DialogProps> = ({ title, back, children }) =>
  isHtmx(useVisit()) ? (
    <div class="stack">
      <h2 id="dialog-title" tabindex={-1}>
        {title}
      </h2>
      {children}
    </div>
  ) : (
    <Page
      title={title}
      back={{ href: back, label: "Back" }}
      address={useVisit().c.req.method === "POST" ? back : undefined}
      narrow
    >
      <Card>{children}</Card>
    </Page>
  );

export const DialogLink: FC<PropsWithChildren<{ to: string; look?: string }>> = ({ to, look = "", children }) => (
  <a class={`button ${look}`} href={to} hx-get={to} {...IN_DIALOG}>
    {children}
  </a>
);

export const CloseButton: FC<{ back: string }> = ({ back }) => (
  <a class="button" href={back} data-close>
    Close
  </a>
);

type DialogFormProps = DialogProps & {
  submit: string;
  danger?: boolean;
  dismiss?: string;
  /** As for `Form`. */
  edits?: boolean;
};

export const DialogForm: FC<DialogFormProps> = ({ title, back, submit, danger, dismiss, edits, children }) => {
  const visit = useVisit();
  const inPlace = isHtmx(visit) && { "hx-post": visit.url.pathname + visit.url.search, ...IN_DIALOG };
  return (
    <Dialog title={title} back={back}>
      <Form edits={edits} {...inPlace}>
        {children}
        <Actions submit={submit} cancel={back} dismiss={dismiss} look={danger ? "danger" : undefined} />
      </Form>
    </Dialog>
  );
};
