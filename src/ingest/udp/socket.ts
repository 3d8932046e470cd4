import { errorCode } from "../../platform/errors.ts";
import type { Log } from "../../platform/log.ts";
import { type Datagram, type GatewaySocket, MAX_UNSENT_REPLIES, REPLIES_A_CALL, type Reply } from "./datagram.ts";
import { enlargeReceiveBuffer } from "./receive-buffer.ts";
import { takeOverWildcardSocket } from "./wildcard/socket.ts";

const TRIES_A_REPLY = 16;

/** What binding to `::` gives on a machine without IPv6. */
const NO_IPV6 = ["EAFNOSUPPORT", "EADDRNOTAVAIL"];

/** Listens for datagrams. `::` means every address of both families, or of IPv4 where there is no IPv6. */
export async function openSocket(
  at: { host: string; port: number },
  log: Log,
  receive: (datagram: Datagram) => void,
): Promise<GatewaySocket> {
  let unsent: Reply[] = [];

  // After a reply to a closed port, the next send to anyone fails once. So a failed or short call is simply continued,
  // and only a reply that fails again and again is given up.
  function flush(): void {
    let next = 0;
    let failures = 0;
    while (next < unsent.length && !socket.closed) {
      const packets: (Uint8Array | number | string)[] = [];
      for (const { bytes, to } of unsent.slice(next, next + REPLIES_A_CALL)) packets.push(bytes, to.port, to.address);
      try {
        const sent = socket.sendMany(packets);
        if (sent === 0) break;
        next += sent;
        failures = 0;
      } catch (error) {
        failures += 1;
        if (failures < TRIES_A_REPLY) continue;
        log.debug({ code: errorCode(error) }, "a receipt could not be sent");
        next += 1;
        failures = 0;
      }
    }
    unsent = unsent.slice(next, next + MAX_UNSENT_REPLIES);
  }

  const bind = (hostname: string): Promise<Bun.udp.Socket<"buffer">> =>
    Bun.udpSocket({
      hostname,
      port: at.port,
      socket: {
        data: (_socket, bytes, port, address): void => receive({ bytes, port, address, receivedMs: Date.now() }),
        drain: flush,
        // These are ICMP reports about earlier receipts. Without a handler they end the process.
        error: (): void => {},
      },
    });

  let socket: Bun.udp.Socket<"buffer">;
  try {
    socket = await bind(at.host);
  } catch (error) {
    if (at.host !== "::" || !NO_IPV6.includes(errorCode(error) ?? "")) throw error;
    socket = await bind("0.0.0.0");
  }
  try {
    log.info({ port: socket.port, receive_buffer_bytes: enlargeReceiveBuffer(socket) }, "gateway listening");
  } catch (err) {
    log.warn({ err, port: socket.port }, "gateway listening with the system's default receive buffer");
  }
  const isWildcard = ["::", "0.0.0.0"].includes(socket.address.address);
  if (isWildcard && process.platform === "linux") return takeOverWildcardSocket(socket, log, receive);
  return {
    port: socket.port,
    send(replies: Reply[]): void {
      for (const reply of replies) if (reply.to.port !== 0) unsent.push(reply);
      flush();
    },
    close: async (): Promise<void> => socket.close(),
  };
}
