import { Command } from "commander";
import * as v from "valibot";
import { operatorActor } from "../accounts/actor.ts";
import { COMMAND_LINE } from "../accounts/users.ts";
import {
  createWorkspace,
  deleteWorkspace,
  getWorkspace,
  listWorkspaces,
  NewWorkspace,
} from "../accounts/workspaces.ts";
import type { App } from "../app.ts";
import { type NameQuery, nameKey } from "../db/names.ts";
import { StartupError } from "../platform/errors.ts";
import { parseInput, uuid } from "../platform/input.ts";
import { withApp } from "./with-app.ts";

const PAGE_SIZE = 200;

async function add(name: string, { importCredentials }: { importCredentials?: boolean }): Promise<void> {
  const input = parseInput(NewWorkspace, { name, import_credentials: importCredentials });
  const { id, api_key } = await withApp((app) => createWorkspace(app, COMMAND_LINE, input));
  console.log(JSON.stringify({ id, api_key }));
}

async function list(app: App): Promise<void> {
  let cursor: NameQuery["cursor"];
  do {
    const { data, next_cursor } = await listWorkspaces(app, COMMAND_LINE, { cursor, limit: PAGE_SIZE });
    for (const { id, name } of data) console.log(JSON.stringify({ id, name }));
    cursor = next_cursor ? data.map(nameKey).at(-1) : undefined;
  } while (cursor);
}

async function remove(typedId: string, { yes }: { yes?: boolean }): Promise<void> {
  const { id } = parseInput(v.object({ id: uuid }), { id: typedId });
  await withApp(async (app) => {
    const actor = operatorActor(COMMAND_LINE, id);
    const name = JSON.stringify((await getWorkspace(app, actor)).name);
    if (!yes) throw new StartupError(`This deletes ${name} and all its data for good. Add --yes to do so.`);
    await deleteWorkspace(app, actor);
    console.log(`Deleted ${name}.`);
  });
}

export function workspaceCommand(): Command {
  const command = new Command("workspace").description("add, list or delete workspaces");
  command
    .command("add <name>")
    .description("add a workspace, and print its ID and an admin API key as JSON")
    .option("--import-credentials", "let it import existing device credentials")
    .action(add);
  command
    .command("list")
    .description("print each workspace's ID and name as a line of JSON")
    .action(() => withApp(list));
  command
    .command("delete <id>")
    .description("delete a workspace: its traffic and keys end at once, and its data is removed")
    .option("--yes", "confirm it")
    .action(remove);
  return command;
}
