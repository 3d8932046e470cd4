import { errorCode } from "../platform/errors.ts";
import type { Log } from "../platform/log.ts";
import { enlargeReceiveBuffer } from "./receive-buffer.ts";

export type Datagram = { bytes: Buffer; port: number; address: string; receivedMs: number };
export type Reply = { bytes: Uint8Array; port: number; address: string };
export type GatewaySocket = { port: number; send(replies: Reply[]): void; close(): void };

const REPLIES_A_CALL = 64;
const MAX_UNSENT_REPLIES = 50_000;
const TRIES_A_REPLY = 16;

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
      for (const reply of unsent.slice(next, next + REPLIES_A_CALL))
        packets.push(reply.bytes, reply.port, reply.address);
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

  const socket = await Bun.udpSocket({
    hostname: at.host,
    port: at.port,
    socket: {
      data: (_socket, bytes, port, address): void => receive({ bytes, port, address, receivedMs: Date.now() }),
      drain: flush,
      // These are ICMP reports about earlier receipts. Without a handler they end the process.
      error: (): void => {},
    },
  });
  try {
    log.info({ port: socket.port, receive_buffer_bytes: enlargeReceiveBuffer(socket) }, "gateway listening");
  } catch (err) {
    log.warn({ err, port: socket.port }, "gateway listening with the system's default receive buffer");
  }
  return {
    port: socket.port,
    send(replies: Reply[]): void {
      for (const reply of replies) if (reply.port !== 0) unsent.push(reply);
      flush();
    },
    close: (): void => socket.close(),
  };
}
