import { Command } from "commander";
import { COMMAND_LINE } from "../accounts/users.ts";
import { createWorkspace, listWorkspaces, NewWorkspace } from "../accounts/workspaces.ts";
import type { App } from "../app.ts";
import { parseInput } from "../platform/input.ts";
import { withApp } from "./with-app.ts";

const PAGE_SIZE = 200;

async function add(name: string, { importCredentials }: { importCredentials?: boolean }): Promise<void> {
  const input = parseInput(NewWorkspace, { name, import_credentials: importCredentials });
  const { id, api_key } = await withApp((app) => createWorkspace(app, COMMAND_LINE, input));
  console.log(JSON.stringify({ id, api_key }));
}

async function list(app: App): Promise<void> {
  let cursor: string | undefined;
  do {
    const { data, next_cursor } = await listWorkspaces(app, { cursor, limit: PAGE_SIZE });
    for (const { id, name } of data) console.log(JSON.stringify({ id, name }));
    cursor = next_cursor ? data.at(-1)?.id : undefined;
  } while (cursor);
}

export function workspaceCommand(): Command {
  const command = new Command("workspace").description("add or list workspaces");
  command
    .command("add <name>")
    .description("add a workspace, and print its ID and an admin API key as JSON")
    .option("--import-credentials", "let it import existing device credentials")
    .action(add);
  command
    .command("list")
    .description("print each workspace's ID and name as a line of JSON")
    .action(() => withApp(list));
  return command;
}
