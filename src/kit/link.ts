import { createSocket } from "node:dgram";
import { isIPv6 } from "node:net";
import { DeviceError } from "./device-error.ts";

const DEFAULT_PORT = 8081;

export type GatewayAddress = { host: string; port: number };

export type Link = {
  /** Resolves once the datagram has left, or with the reason why it could not. Never rejects. */
  transmit(datagram: Uint8Array): Promise<Error | undefined>;
  close(): void;
};

export function parseGateway(text: string): GatewayAddress {
  const [, bracketed, plain, digits] = /^(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const [host, port] = [bracketed ?? plain, Number(digits ?? DEFAULT_PORT)];
  if (host && port >= 1 && port <= 65_535) return { host, port };
  throw new DeviceError("invalid_option", "gateway must look like host, host:port or [IPv6 address]:port.");
}

/** A UDP socket towards the gateway. It does not keep the process alive; whoever awaits a receipt holds a timer. */
export function openLink({ host, port }: GatewayAddress, onDatagram: (datagram: Uint8Array) => void): Link {
  const socket = createSocket(isIPv6(host) ? "udp6" : "udp4").unref();
  socket.on("message", onDatagram);
  // A gateway that is down shows as a socket error or as silence. Resending answers both.
  socket.on("error", () => {});
  let closed = false;

  const send = (datagram: Uint8Array): Promise<NodeJS.ErrnoException | undefined> =>
    new Promise((resolve) => {
      if (closed) resolve(new DeviceError("closed", "The client is closed."));
      else socket.send(datagram, port, host, (error) => resolve(error ?? undefined));
    });

  return {
    async transmit(datagram) {
      const error = await send(datagram);
      // Bun reports an earlier datagram's refusal on the next send, and drops that one.
      return error?.code === "ECONNREFUSED" ? send(datagram) : error;
    },
    close() {
      closed = true;
      socket.close();
    },
  };
}
