/** @jsxImportSource hono/jsx */
import { countDismissible, dismiss, MOST_DISMISSED } from "../../../recovery/dismiss.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import type { MemberVisit } from "../../http/visit.ts";
import { CloseButton, Dialog, DialogForm } from "../../ui/dialog.tsx";
import { Hidden } from "../../ui/form.tsx";
import { plural } from "../../ui/words.ts";
import { backOf, filterOf } from "./request.tsx";

async function view(visit: MemberVisit): Promise<Answer> {
  const total = await countDismissible(visit.app, visit.actor, filterOf(visit));
  const back = backOf(visit);
  if (total === 0) {
    return (
      <Dialog title="Nothing to dismiss" back={back}>
        <p>No unrecoverable failure under these filters needs attention.</p>
        <div class="row">
          <CloseButton back={back} />
        </div>
      </Dialog>
    );
  }
  const deed = `Dismiss ${total === MOST_DISMISSED ? "the oldest " : ""}${plural(total, "failure")}`;
  return (
    <DialogForm title={`${deed}?`} back={back} submit={deed} dismiss="Close">
      <p>
        Nothing is sent or deleted. They stay in the history as failed, no longer need attention, and are left out of
        sweeps.
      </p>
      <Hidden name="back" value={back} />
    </DialogForm>
  );
}

async function submit(visit: MemberVisit): Promise<Answer> {
  const { dismissed, more } = await dismiss(visit.app, visit.actor, filterOf(visit));
  return redirect(visit, backOf(visit), `${plural(dismissed, "failure")} dismissed.${more ? " More are left." : ""}`);
}

export const dismissRoutes: Route[] = form("/deliveries/dismiss", "admin", view, submit);
