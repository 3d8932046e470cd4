import { Command, Option } from "commander";
import * as v from "valibot";
import { createPlatformKey, listPlatformKeys, NewPlatformKey, revokePlatformKey } from "../accounts/platform-keys.ts";
import { COMMAND_LINE } from "../accounts/users.ts";
import { PLATFORM_ROLES } from "../db/tables/shared/platform.ts";
import { parseInput, uuid } from "../platform/input.ts";
import { printEach } from "./print-each.ts";
import { withApp } from "./with-app.ts";

async function add(name: string, { role }: { role: string }): Promise<void> {
  const input = parseInput(NewPlatformKey, { name, role });
  const { id, key } = await withApp((app) => createPlatformKey(app, COMMAND_LINE, input));
  console.log(JSON.stringify({ id, key }));
}

async function revoke(typedId: string): Promise<void> {
  const { id } = parseInput(v.object({ id: uuid }), { id: typedId });
  const { name } = await withApp((app) => revokePlatformKey(app, COMMAND_LINE, id));
  console.log(`Revoked ${JSON.stringify(name)}.`);
}

export function platformKeyCommand(): Command {
  const command = new Command("platform-key").description("add, list or revoke platform keys");
  command
    .command("add <name>")
    .description("add a key for all workspaces that have an external ID, and print it with its ID as JSON")
    .addOption(new Option("--role <role>", "what it may do").choices(PLATFORM_ROLES).makeOptionMandatory())
    .action(add);
  command
    .command("list")
    .description("print each platform key as a line of JSON, without the key itself")
    .action(() => withApp((app) => printEach((query) => listPlatformKeys(app, query))));
  command.command("revoke <id>").description("revoke a platform key").action(revoke);
  return command;
}
