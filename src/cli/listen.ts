import { isIPv6 } from "node:net";
import { Command } from "commander";
import { verifySignature, verifyWebhook, WebhookError, type WebhookRequest } from "../kit/receiver.ts";
import { generateSecret } from "../protocol/signature.ts";
import { counted } from "./live-line.ts";
import { wholeNumber } from "./number-option.ts";
import { stopRequested } from "./signals.ts";

const LARGEST_BODY_BYTES = 8 * 2 ** 20;
const REMEMBERED_IDS = 100_000;

const HELP = `
The secret can also come from WAYBILL_WEBHOOK_SECRET. Without one, a new secret is printed to give to the destination.
A line about each request goes to standard error and each verified body to standard output, so this works:
  waybill listen --secret whsec_... | jq .payload

Waybill delivers to a loopback or private address only if its WAYBILL_ALLOW_NETWORKS lists it, such as 127.0.0.0/8.`;

type Flags = { secret?: string[]; host: string; port: number; status: number };

export function listenCommand(): Command {
  return new Command("listen")
    .summary("act as a verifying receiver")
    .description("Act as a receiver: verify each webhook's signature, print it, and answer 401 to any other request.")
    .option("--secret <secret...>", "the destination's signing secret; several during a rotation")
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--port <number>", "the port to listen on; 0 picks a free one", wholeNumber(0, 65_535), 9000)
    .option("--status <code>", "the answer to a verified request; try 503 to see retries", wholeNumber(200, 599), 204)
    .addHelpText("after", HELP)
    .action(listen);
}

/** Text from the network must not steer the terminal. In JSON, these escapes mean the same as the characters. */
function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

async function listen({ secret, host, port, status }: Flags): Promise<void> {
  const stopping = stopRequested();
  const given = secret ?? [process.env.WAYBILL_WEBHOOK_SECRET ?? ""].filter(Boolean);
  if (given.includes("")) throw new Error("--secret is empty.");
  const secrets = given.length > 0 ? given : [generateSecret()];
  const seen = new Set<string>();
  const totals = { verified: 0, refused: 0 };

  function describe(request: WebhookRequest): string {
    try {
      const events = verifyWebhook(request, { secrets });
      const repeats = events.filter(({ id }) => seen.has(id)).length;
      if (seen.size > REMEMBERED_IDS) seen.clear();
      for (const { id } of events) seen.add(id);
      const [first] = events;
      if (first && events.length === 1) return `${first.type} ${first.id}${repeats ? " (seen before)" : ""}`;
      return `batch of ${events.length}${repeats ? ` (${repeats} seen before)` : ""}`;
    } catch {
      return "a format other than json";
    }
  }

  async function receive(incoming: Request): Promise<Response> {
    const request = { body: await incoming.bytes(), headers: incoming.headers };
    const log = (text: string): boolean => process.stderr.write(`${new Date().toISOString()} ${printable(text)}\n`);
    try {
      verifySignature(request, { secrets });
    } catch (error) {
      if (!(error instanceof WebhookError)) throw error;
      totals.refused++;
      log(`${error.status} refused: ${error.message}`);
      return new Response(error.message, { status: error.status });
    }
    totals.verified++;
    const attempt = incoming.headers.get("x-struct-attempt");
    log(`${status} verified: ${describe(request)}${attempt ? `, attempt ${attempt}` : ""}`);
    console.log(printable(new TextDecoder().decode(request.body).trimEnd()));
    return new Response(null, { status });
  }

  const server = Bun.serve({
    hostname: host,
    port,
    development: false,
    reusePort: false,
    maxRequestBodySize: LARGEST_BODY_BYTES,
    fetch: receive,
  });
  process.stderr.write(`Listening on http://${isIPv6(host) ? `[${host}]` : host}:${server.port}/\n`);
  if (given.length === 0) process.stderr.write(`Create the destination with this secret: ${secrets[0]}\n`);
  await stopping;
  await server.stop(true);
  process.stderr.write(`${counted(totals.verified, "request")} verified, ${totals.refused} refused\n`);
}
