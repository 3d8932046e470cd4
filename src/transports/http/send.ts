import { isIP, isIPv6 } from "node:net";
import { type AddressGuard, bareHost } from "../../destinations/address-guard.ts";
import { errorCode } from "../../platform/errors.ts";
import { answered, type SendResult, unanswered } from "../result.ts";

export interface OutboundRequest {
  url: string;
  tls: { ca_pem?: string; server_name?: string } | null;
  timeoutMs: number;
  body: string;
  headers: Record<string, string>;
}

export type Resolve = (hostname: string) => Promise<string[]>;
export type Send = (request: OutboundRequest) => Promise<SendResult>;

interface Target {
  url: URL;
  host: string;
  /** Null when the host must be looked up. */
  addresses: string[] | null;
  /** Rises when an address does not answer, so that a dead one is not first in line for ever. */
  turn: number;
}

const REMEMBERED_TARGETS = 10_000;
/** A short response body is read to its end, which lets the connection be used again. Any other is cut off. */
const DRAIN_BYTES = 65_536;
const DRAIN_MS = 250;
const NEVER_CONNECTED = /^(ECONNREFUSED|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL|EAFNOSUPPORT|FailedToOpenSocket)$/;
const TLS_FAILURE = /CERT|TLS|SSL|CRL|EPROTO|UNABLE_TO_|_CA$|INVALID_PURPOSE|PATH_LENGTH|_VIOLATION|KEY_TOO_SMALL/;

/** Unlike Node's lookup, Bun's takes no thread, so one destination's silent name server holds up no other's. */
async function lookUp(hostname: string): Promise<string[]> {
  const answers = await Bun.dns.lookup(hostname);
  return answers.map((answer) => answer.address);
}

function whenAborted(signal: AbortSignal): Promise<string[]> {
  return new Promise((resolve) => signal.addEventListener("abort", () => resolve([])));
}

/** IPv4 first, since many hosts have no IPv6 route, and in a stable order, so that connections are found again. */
function inTurn(addresses: string[], turn: number): string[] {
  if (addresses.length === 1) return addresses;
  const sorted = [...new Set(addresses)].sort((a, b) => isIP(a) - isIP(b) || a.localeCompare(b));
  const first = turn % sorted.length;
  return [...sorted.slice(first), ...sorted.slice(0, first)];
}

/** Connects to the address that was checked, while the certificate and the Host header go by the name. */
function post(address: string, target: Target, request: OutboundRequest, signal: AbortSignal): Promise<Response> {
  const { protocol, port, pathname, search, host } = target.url;
  const authority = (isIPv6(address) ? `[${address}]` : address) + (port && `:${port}`);
  const serverName = request.tls?.server_name ?? (isIP(target.host) ? undefined : target.host);
  return fetch(`${protocol}//${authority}${pathname}${search}`, {
    method: "POST",
    body: request.body,
    headers: { ...request.headers, host },
    tls: protocol === "https:" ? { serverName, ca: request.tls?.ca_pem, rejectUnauthorized: true } : undefined,
    proxy: false,
    redirect: "manual",
    decompress: false,
    signal,
  });
}

async function discardBody(response: Response, controller: AbortController): Promise<void> {
  const declared = response.headers.get("content-length");
  if (declared === "0" || response.status === 204) return;
  const timer = setTimeout(() => controller.abort(), DRAIN_MS);
  try {
    if (declared && Number(declared) <= DRAIN_BYTES && !response.headers.has("transfer-encoding")) {
      await response.arrayBuffer();
      return;
    }
    let bytes = 0;
    for await (const chunk of response.body ?? []) {
      bytes += chunk.length;
      if (bytes > DRAIN_BYTES) return controller.abort();
    }
  } catch {
    // The status has already decided the outcome.
  } finally {
    clearTimeout(timer);
  }
}

/** Makes the function that sends one request and says what came of it. That function never throws. */
export function createSender({ guard, resolve = lookUp }: { guard: AddressGuard; resolve?: Resolve }): Send {
  const targets = new Map<string, Target>();

  function targetOf(text: string): Target | null {
    const known = targets.get(text);
    if (known) return known;
    if (guard.refuseUrl(text)) return null;
    if (targets.size >= REMEMBERED_TARGETS) targets.clear();
    const url = new URL(text);
    const target = { url, host: bareHost(url), addresses: guard.fixedAddresses(url), turn: 0 };
    targets.set(text, target);
    return target;
  }

  async function checkedAnswers({ url }: Target, signal: AbortSignal): Promise<string[] | "dns" | "configuration"> {
    try {
      const answers = await Promise.race([resolve(url.hostname), whenAborted(signal)]);
      if (answers.length === 0) return "dns";
      return answers.every((address) => guard.permits(address, url.protocol)) ? answers : "configuration";
    } catch {
      return "dns";
    }
  }

  async function exchange(request: OutboundRequest, controller: AbortController): Promise<SendResult> {
    const startedAt = performance.now();
    const elapsed = (): number => Math.round(performance.now() - startedAt);
    const target = targetOf(request.url);
    if (!target) return unanswered("configuration", 0);
    const addresses = target.addresses ?? (await checkedAnswers(target, controller.signal));
    if (typeof addresses === "string") return unanswered(addresses, elapsed());

    const { turn } = target;
    for (const [index, address] of inTurn(addresses, turn).entries()) {
      try {
        const response = await post(address, target, request, controller.signal);
        const result = answered(response.status, response.headers.get("retry-after"), elapsed());
        await discardBody(response, controller);
        return result;
      } catch (error) {
        target.turn = turn + index + 1;
        if (controller.signal.aborted) return unanswered("timeout", elapsed());
        const code = errorCode(error) ?? "";
        // Once a connection was made the receiver may have the event, and sending it again is another attempt.
        if (!NEVER_CONNECTED.test(code)) return unanswered(TLS_FAILURE.test(code) ? "tls" : "network", elapsed());
      }
    }
    return unanswered("network", elapsed());
  }

  return (request) => {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), request.timeoutMs);
    return exchange(request, controller).finally(() => clearTimeout(timer));
  };
}
