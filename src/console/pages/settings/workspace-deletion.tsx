/** @jsxImportSource hono/jsx */
import { type Actor, operatorActor } from "../../../accounts/actor.ts";
import { deleteWorkspace, getWorkspace } from "../../../accounts/workspaces.ts";
import { invalid } from "../../../platform/errors.ts";
import { typed } from "../../http/form-data.ts";
import { redirect } from "../../http/redirect.ts";
import { type Answer, form, type Route } from "../../http/route.ts";
import { idOf, type OperatorVisit, type Visit } from "../../http/visit.ts";
import { DialogForm } from "../../ui/dialog.tsx";
import { Input } from "../../ui/fields.tsx";

const ALL_WORKSPACES = "/settings/workspaces";

async function view({ app }: Visit, actor: Actor, back: string): Promise<Answer> {
  const { name } = await getWorkspace(app, actor);
  return (
    <DialogForm title={`Delete ${name}?`} back={back} submit="Delete for good" danger>
      <p>
        Its devices get no more receipts, its API keys stop working, waiting deliveries are never sent, and all its data
        is removed. This can't be undone.
      </p>
      <Input name="name" label="Type the workspace's name to confirm" required />
    </DialogForm>
  );
}

async function remove(visit: Visit, actor: Actor, next: string): Promise<Answer> {
  const { name } = await getWorkspace(visit.app, actor);
  // A name may hold a line break, which no input can.
  const bare = (text: string): string => text.replace(/\s/g, "");
  if (bare(typed(visit.form, "name")) !== bare(name)) throw invalid("name", "must be the name of this workspace");
  await deleteWorkspace(visit.app, actor);
  return redirect(visit, next, `${name} is deleted.`);
}

const asOperator = (visit: OperatorVisit): Actor => operatorActor(visit.operator, idOf(visit));

/** An owner deletes their own workspace, and the operator any. */
export const workspaceDeletionRoutes: Route[] = [
  ...form(
    "/settings/delete",
    "owner",
    (visit) => view(visit, visit.actor, "/settings"),
    (visit) => remove(visit, visit.actor, "/"),
  ),
  ...form(
    `${ALL_WORKSPACES}/:id/delete`,
    "operator",
    (visit) => view(visit, asOperator(visit), ALL_WORKSPACES),
    (visit) => remove(visit, asOperator(visit), ALL_WORKSPACES),
  ),
];
