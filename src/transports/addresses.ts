import { isIP } from "node:net";
import type { AddressGuard } from "../destinations/address-guard.ts";

export type Resolve = (hostname: string) => Promise<string[]>;

/** The addresses that may be connected to, or why there are none. */
export type Checked = string[] | "dns" | "configuration";

/** Unlike Node's lookup, Bun's takes no thread, so one destination's silent name server holds up no other's. */
export async function systemResolve(hostname: string): Promise<string[]> {
  const answers = await Bun.dns.lookup(hostname);
  return answers.map((answer) => answer.address);
}

/**
 * Looks up the URL's host, and refuses it if the guard forbids any answer. IPv4 comes first, since many hosts have no
 * IPv6 route, and the order is stable, so that kept connections are found again.
 */
export async function lookUpChecked(url: URL, guard: AddressGuard, resolve: Resolve): Promise<Checked> {
  try {
    const answers = await resolve(url.hostname);
    if (answers.length === 0) return "dns";
    if (!answers.every((address) => guard.permits(address, url.protocol))) return "configuration";
    return [...new Set(answers)].sort((a, b) => isIP(a) - isIP(b) || a.localeCompare(b));
  } catch {
    return "dns";
  }
}
