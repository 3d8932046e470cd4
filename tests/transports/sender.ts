import { createAddressGuard } from "../../src/destinations/address-guard.ts";
import { createSender } from "../../src/transports/http/send.ts";

export const loopback = async () => ["127.0.0.1"];
export const named = (receiver) => receiver.url.replace("127.0.0.1", "receiver.test");

export function request(url, parts) {
  return { url, tls: null, timeoutMs: 20_000, body: "{}", headers: {}, events: [], ...parts };
}

/** A sender's `send`, which may reach loopback and finds every name there. */
export function senderWith(options) {
  const guard = createAddressGuard(["127.0.0.1/32", "::1/128"]);
  return createSender({ guard, resolve: loopback, maxConnections: 100, ...options }).send;
}
