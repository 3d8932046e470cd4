import { Command } from "commander";
import { withApp } from "./with-app.ts";

export function migrateCommand(): Command {
  return new Command("migrate")
    .description("apply the database migrations, check the master key, and exit")
    .action(() => withApp(async () => console.log("The database is up to date.")));
}
