import { homedir } from "node:os";
import { join } from "node:path";
import { Command, Option } from "commander";
import { DEFAULT_ATTEMPTS } from "../kit/courier.ts";
import { openDevice, openSpoolingDevice, type Reading, type SendResult } from "../kit/device.ts";
import type { ClientOptions } from "../kit/options.ts";
import { compileCodec } from "../protocol/codec.ts";
import { LAST_SEQUENCE } from "../protocol/frame.ts";
import type { SlotDefinition } from "../protocol/schema.ts";
import { counted, showLiveLine } from "./live-line.ts";
import { seconds, wholeNumber } from "./number-option.ts";
import { batchesFromStdin, parseBatch, parseCredential, parseSchema } from "./send/input.ts";
import { sampleReading } from "./send/sample-reading.ts";

const UNCONFIRMED_EXIT_CODE = 2;

const HELP = `
Examples:
  export WAYBILL_CREDENTIAL=WIRE_ID:ROOT_SECRET:BOOTSTRAP_TOKEN
  waybill send --schema slot.json '{"temperature":4.2}'
  waybill send --schema slot.json '[{"temperature":4.2},{"temperature":4.3}]'
  read-sensor | waybill send --schema slot.json --state-dir ./state --spool -

Exit codes:
  0  every reading was committed (with --no-receipt: sent)
  1  the command could not go on; the message says why
  2  some readings got no receipt; with --spool they are kept for the next run`;

const SILENCE_ADVICE =
  "A gateway answers every refusal with silence. If the device's page in the console shows no refusal, " +
  "check the --gateway address, the UDP path to it, and the credential.";

type Flags = {
  credential: string;
  schema: string;
  slot: number;
  gateway: string;
  url: string;
  stateDir?: string;
  firstSequence?: number;
  attempts: number;
  receipt: boolean;
  json?: boolean;
  spool?: boolean;
  wait: number;
  retrySetAside?: boolean;
};

type Batches = Iterable<Reading[]> | AsyncIterable<Reading[]>;

export function sendCommand(): Command {
  return new Command("send")
    .summary("act as one device")
    .description("Act as one device: encode readings, send them as Secure V2 frames and wait for their receipts.")
    .argument("[values]", "a JSON object, an array of them, or - for one of either on each line of standard input")
    .addOption(
      new Option("--credential <id:secret[:token]>", "wire ID, root secret and, for the first send, bootstrap token")
        .env("WAYBILL_CREDENTIAL")
        .makeOptionMandatory(),
    )
    .requiredOption("--schema <json|file>", "the slot's definition; without values, a made-up reading of it is sent")
    .option("--slot <number>", "the schema slot", wholeNumber(0, 15), 0)
    .option("--gateway <host:port>", "the gateway's UDP address", "127.0.0.1:8081")
    .option("--url <url>", "the server's HTTP address, used once to start the counter", "http://127.0.0.1:8080")
    .option("--state-dir <folder>", "where the counter is kept (default: ~/.local/state/waybill/devices/WIRE_ID)")
    .option("--first-sequence <number>", "start an imported credential's counter here", wholeNumber(0, LAST_SEQUENCE))
    .option("--attempts <number>", "transmissions of a frame before giving up", wholeNumber(1, 100), DEFAULT_ATTEMPTS)
    .option("--no-receipt", "transmit once and ask for no receipt")
    .option("--json", "print each frame's result as a line of JSON")
    .addOption(
      new Option("--spool", "keep readings on disk until they are acknowledged; needs --state-dir").conflicts([
        "attempts",
        "receipt",
        "json",
      ]),
    )
    .option("--wait <seconds>", "with --spool: how long to wait for the spool to empty", seconds(0, 604_800), 15)
    .addOption(new Option("--retry-set-aside", "send again what the spool has set aside").implies({ spool: true }))
    .addHelpText("after", HELP)
    .action(send);
}

async function send(values: string | undefined, flags: Flags): Promise<void> {
  // The default folder is named after the wire ID, so a rotation would leave a spool behind in it.
  if (flags.spool && !flags.stateDir) throw new Error("--spool needs --state-dir.");
  const credential = parseCredential(flags.credential);
  const definition = parseSchema(flags.schema);
  const batches = chooseBatches(values, definition, flags);
  const stateHome = process.env.XDG_STATE_HOME || join(homedir(), ".local/state");
  const options: ClientOptions = {
    credential,
    gateway: flags.gateway,
    url: flags.url,
    stateDir: flags.stateDir ?? join(stateHome, "waybill/devices", String(credential.wire_id)),
    slots: { [flags.slot]: definition },
    firstSequence: flags.firstSequence,
  };
  const confirmed = await (flags.spool ? sendThroughSpool : sendAtOnce)(options, batches, flags);
  if (confirmed) return;
  console.error(SILENCE_ADVICE);
  process.exitCode = UNCONFIRMED_EXIT_CODE;
}

function chooseBatches(values: string | undefined, definition: SlotDefinition, flags: Flags): Batches {
  if (values === "-") return batchesFromStdin();
  const codec = compileCodec(definition);
  if (values !== undefined) {
    const batch = parseBatch(values, "The values argument");
    // Checked before the state folder is opened, so that a slip does not start the counter.
    for (const reading of batch) codec.encode(reading);
    return [batch];
  }
  if (flags.spool) return [];
  const sample = codec.decode(codec.encode(sampleReading(definition)));
  console.error(`No values given; sending the made-up reading ${JSON.stringify(sample)}`);
  return [[sample]];
}

function describe({ status, sequence, readings, attempts, error }: SendResult): string {
  const cause = error ? ` (${error.message})` : "";
  return `${status}: sequence ${sequence}, ${counted(readings, "reading")}, ${counted(attempts, "attempt")}${cause}`;
}

async function sendAtOnce(options: ClientOptions, batches: Batches, flags: Flags): Promise<boolean> {
  const device = await openDevice({ ...options, attempts: flags.attempts });
  let confirmed = true;
  try {
    for await (const batch of batches) {
      const notice = setTimeout(() => console.error(`No receipt from ${flags.gateway} yet; still trying.`), 2000);
      const results = await device.sendBatch(batch, { receipt: flags.receipt }).finally(() => clearTimeout(notice));
      for (const result of results) {
        console.log(flags.json ? JSON.stringify({ ...result, error: result.error?.message }) : describe(result));
        confirmed &&= result.status !== "unknown";
      }
    }
  } finally {
    await device.close();
  }
  return confirmed;
}

async function sendThroughSpool(options: ClientOptions, batches: Batches, flags: Flags): Promise<boolean> {
  const device = await openSpoolingDevice({
    ...options,
    onSetAside: ({ sequence }) => console.error(`\nSequence ${sequence} is set aside: only later frames got receipts.`),
    onError: (error) => console.error(`\n${error.message}`),
  });
  let added = 0;
  const stopLine = showLiveLine(() => {
    const setAside = device.setAside.length;
    return `${counted(added, "reading")} spooled, ${device.pending} pending, ${counted(setAside, "frame")} set aside`;
  });
  try {
    if (flags.retrySetAside) device.retrySetAside();
    for await (const batch of batches) {
      device.enqueueBatch(batch);
      added += batch.length;
    }
    await device.flush({ signal: AbortSignal.timeout(flags.wait * 1000) });
  } finally {
    await device.close();
    stopLine();
  }
  return device.pending === 0 && device.setAside.length === 0;
}
