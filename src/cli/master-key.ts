import { Command } from "commander";
import { StartupError } from "../platform/errors.ts";
import { rewrapKeyring } from "../secrets/keyring.ts";
import { MASTER_KEY_FORM, masterKeyPath, rotateStoredKey } from "../secrets/master-key.ts";
import { withApp } from "./with-app.ts";

async function readNewKey(): Promise<string> {
  const key = (await Bun.stdin.text()).trim();
  if (!MASTER_KEY_FORM.test(key)) throw new StartupError("The new key on standard input must be 64 hex digits.");
  return key;
}

async function rotate({ keyStdin }: { keyStdin?: boolean }): Promise<void> {
  const newKey = keyStdin ? await readNewKey() : undefined;
  await withApp(async ({ db, settings: { masterKey, dataDir } }) => {
    if (masterKey) {
      // A key made here and only printed could be lost, and every secret with it.
      if (!newKey) throw new StartupError("WAYBILL_MASTER_KEY is set, so give the new key with --key-stdin.");
      await rewrapKeyring(db, masterKey, newKey);
      console.log("Rotated. Set WAYBILL_MASTER_KEY to the new key: no process will start with the old one.");
    } else {
      if (newKey) throw new StartupError("The key is kept in the data folder, so leave out --key-stdin.");
      await rotateStoredKey(db, dataDir);
      console.log(`Rotated. Back up the new key, which is in ${masterKeyPath(dataDir)}.`);
    }
  });
}

export function masterKeyCommand(): Command {
  const command = new Command("master-key").description("manage the key that seals the stored secrets");
  command
    .command("rotate")
    .description("replace the master key; running servers are not disturbed")
    .option("--key-stdin", "read the new key from standard input (needed when WAYBILL_MASTER_KEY is set)")
    .action(rotate);
  return command;
}
