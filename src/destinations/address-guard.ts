import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

type Address = ipaddr.IPv4 | ipaddr.IPv6;
type Network = [Address, number];

export interface AddressGuard {
  /** Why this URL can't be a destination, as far as can be told without DNS; null if it can. Never quotes the URL. */
  refuseUrl(url: string): string | null;
  /** Whether a request of this scheme (`"https:"` or `"http:"`) may connect to this address. */
  permits(address: string, protocol: string): boolean;
  /** The permitted addresses of a host that needs no lookup (an IP address or localhost); null for any other name. */
  fixedAddresses(url: URL): string[] | null;
}

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
/** Looks public, but inside Azure it is the host machine's agent. */
const AZURE_HOST = "168.63.129.16";
const LOOPBACK_NAME = /(^|\.)localhost$/;
const PRIVATE_NAME = /^[^.]*$|\.(local|internal|localdomain|home\.arpa)$/;
const HOW_TO_OPEN = "unless the operator lists its network in WAYBILL_ALLOW_NETWORKS";

/** The URL's host without the brackets of an IPv6 address or the final dot of a name. */
export function bareHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.+$/g, "");
}

function within(address: Address, network: Network): boolean {
  return address.kind() === network[0].kind() && address.match(network);
}

/** ISATAP tunnels to the IPv4 address in the last 32 bits, under any prefix. */
function isIsatap({ parts }: ipaddr.IPv6): boolean {
  return parts[5] === 0x5efe && (parts[4] === 0 || parts[4] === 0x200);
}

function isPublic(address: Address): boolean {
  if (address.range() !== "unicast") return false;
  if (address instanceof ipaddr.IPv6) return within(address, GLOBAL_IPV6) && !isIsatap(address);
  return address.toString() !== AZURE_HOST;
}

/** Keeps destinations from reaching anything but the public Internet over HTTPS, and the operator's listed networks. */
export function createAddressGuard(allowNetworks: string[]): AddressGuard {
  const allowed = allowNetworks.map((network) => ipaddr.parseCIDR(network));

  function permits(text: string, protocol: string): boolean {
    // Only the plain spelling passes, so that the check and the connection can't read one text as two addresses.
    if (!isIP(text) || text.includes("%")) return false;
    const address = ipaddr.parse(text);
    return allowed.some((network) => within(address, network)) || (protocol === "https:" && isPublic(address));
  }

  function fixedAddresses(url: URL): string[] | null {
    const host = bareHost(url);
    const addresses = isIP(host) ? [host] : LOOPBACK_NAME.test(host) ? ["127.0.0.1", "::1"] : null;
    return addresses?.filter((address) => permits(address, url.protocol)) ?? null;
  }

  function refuseUrl(text: string): string | null {
    const url = URL.parse(text);
    if (!url || (url.protocol !== "https:" && url.protocol !== "http:")) return "must be a full https:// URL";
    if (url.username || url.password) return "must not hold a user name or password; use auth";
    if (url.port === "0") return "must not use port 0";
    const fixed = fixedAddresses(url);
    const mayPass = fixed
      ? fixed.length > 0
      : allowed.length > 0 || (url.protocol === "https:" && !PRIVATE_NAME.test(bareHost(url)));
    return mayPass ? null : `must use HTTPS and a public address, ${HOW_TO_OPEN}`;
  }

  return { refuseUrl, permits, fixedAddresses };
}

/** For features that reach the operator's listed networks only in a workspace with `private_networks`. */
export const PUBLIC_ONLY: AddressGuard = createAddressGuard([]);
