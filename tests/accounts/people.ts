import { addUser } from "../../src/accounts/members.ts";
import { readSession } from "../../src/accounts/sessions.ts";
import { signIn } from "../../src/accounts/sign-in.ts";

export const PASSWORD = "correct horse battery";
/** Only ever recorded and counted. */
export const ADDRESS = "192.0.2.1";

export const newEmail = (role = "user") => `${role}-${crypto.randomUUID()}@example.com`;

/** A member of the workspace, signed in. */
export async function addMember({ app }, workspace, role) {
  const email = newEmail(role);
  const { id } = await addUser(app, { email, workspace_id: workspace.id, role, password: PASSWORD });
  const { token } = await signIn(app, { email, password: PASSWORD }, ADDRESS);
  const session = await readSession(app, token);
  return { id, email, token, session, actor: session.actor };
}

export const tokenOf = (path) => path.split("/").at(-1);

/** The code of the problem that a call ends in, or "accepted". */
export const outcome = (call) =>
  call.then(
    () => "accepted",
    (error) => error.code ?? error,
  );
