/** @jsxImportSource hono/jsx */
import type { FC } from "hono/jsx";
import { previousPage } from "../http/visit.ts";
import { useVisit } from "./context.ts";
import { CloseButton, Dialog } from "./dialog.tsx";
import { Door } from "./document.tsx";
import { plainWords } from "./faults.ts";

const TITLES: Record<number, string> = {
  403: "Not allowed",
  404: "Not found",
  429: "Too many requests",
  500: "Something went wrong",
  503: "Unavailable for now",
};

export const RefusalPage: FC<{ status: number; message: string }> = ({ status, message: reason }) => {
  const message = plainWords(reason);
  const visit = useVisit();
  const title = TITLES[status] ?? "That was refused";
  const back = previousPage(visit, "/");
  if (visit.portal && !visit.portal.session && !visit.c.req.header("hx-request")) {
    return <Door title={status === 401 ? "This session has ended" : title} about={message} />;
  }
  return visit.session || visit.portal || visit.c.req.header("hx-request") ? (
    <Dialog title={title} back={back}>
      <p role="alert">{message}</p>
      {status === 404 && Number(visit.session?.workspaces.length) > 1 && (
        <p class="muted">It may be in another of your workspaces. Switch, and open the link again.</p>
      )}
      <div class="row">
        <CloseButton back={back} />
      </div>
    </Dialog>
  ) : (
    <Door title={title} about={message}>
      <a class="button" href="/">
        Go to the console
      </a>
    </Door>
  );
};
