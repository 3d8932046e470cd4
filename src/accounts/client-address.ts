import ipaddr from "ipaddr.js";
import type { Settings } from "../platform/settings.ts";

/** Bun's server, which Hono passes as `c.env`. */
export type Peers = { requestIP(request: Request): { address: string } | null };

/** A proxy appends the peer that it saw, so of a list only the last entry can be trusted. */
export function clientAddress({ clientIpHeader }: Settings, request: Request, server: Peers | undefined): string {
  const named = clientIpHeader && request.headers.get(clientIpHeader)?.split(",").at(-1)?.trim();
  const address = named && ipaddr.isValid(named) ? named : server?.requestIP(request)?.address;
  return address && ipaddr.isValid(address) ? ipaddr.process(address).toString() : "unknown";
}

/** What a limit counts by. One IPv6 client commands a whole /64. */
export function networkOf(address: string): string {
  return ipaddr.IPv6.isValid(address) ? ipaddr.IPv6.networkAddressFromCIDR(`${address}/64`).toString() : address;
}
