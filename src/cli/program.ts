import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { listenCommand } from "./listen.ts";
import { masterKeyCommand } from "./master-key.ts";
import { migrateCommand } from "./migrate.ts";
import { sendCommand } from "./send.ts";
import { simulateCommand } from "./simulate.ts";

export function createProgram(): Command {
  const program = new Command("waybill").description(manifest.description).version(manifest.version);
  const commands = [migrateCommand, masterKeyCommand, sendCommand, listenCommand, simulateCommand];
  for (const command of commands) program.addCommand(command());
  return program.addHelpText("after", "\nSettings are environment variables; docs/settings.md lists them.");
}
