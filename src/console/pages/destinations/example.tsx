/** @jsxImportSource hono/jsx */
import { catalogueOf } from "../../../catalogue/entries.ts";
import { testDestination } from "../../../destinations/controls.ts";
import { getDestination } from "../../../destinations/view.ts";
import { typeMatches } from "../../../events/routing.ts";
import { typed } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import { idOf, type MemberVisit } from "../../http/visit.ts";
import { CloseButton, Dialog, DialogForm } from "../../ui/dialog.tsx";
import { type Option, Select } from "../../ui/fields.tsx";

const TITLE = "Send an example";

async function view(visit: MemberVisit): Promise<Answer> {
  const { id, event_types } = await getDestination(visit.app, visit.actor, idOf(visit));
  const options = (await catalogueOf(visit.app, visit.actor))
    .filter(({ name, example }) => example !== null && typeMatches(event_types, name))
    .map(({ name }): Option => [name, name]);
  const back = `/destinations/${id}`;
  return options.length === 0 ? (
    <Dialog title={TITLE} back={back}>
      <p>None of the event types that it subscribes to has an example in the catalogue.</p>
      <CloseButton back={back} />
    </Dialog>
  ) : (
    <DialogForm title={TITLE} back={back} submit="Send">
      <Select
        name="event_type"
        label="Event type"
        options={options}
        hint={'It is sent once, with "test": true in its envelope.'}
      />
    </DialogForm>
  );
}

async function send(visit: MemberVisit): Promise<Answer> {
  const { delivery_id } = await testDestination(visit.app, visit.actor, idOf(visit), typed(visit.form, "event_type"));
  return redirect(visit, `/deliveries/${delivery_id}`);
}

export const exampleRoutes: Route[] = form("/destinations/:id/example", "admin", view, send);
