import type { Log } from "../../../platform/log.ts";
import { type Datagram, type GatewaySocket, MAX_UNSENT_REPLIES, REPLIES_A_CALL, type Reply } from "../datagram.ts";
import { LINUX, type Libc, openLibc } from "./libc.ts";
import { type AddressedDatagram, Messages } from "./messages.ts";

const DATAGRAMS_A_CALL = 64;
/** Reads are capped, so that a flood leaves the event loop time for commits. */
const CALLS_AT_ONCE = 16;
const FULL_BUFFER_WAIT_MS = 1;

/** A descriptor of the same bound socket that reports each datagram's local address. Bun's own is closed. */
function detach(libc: Libc, bound: Bun.udp.Socket<"buffer">): number {
  const isIpv6 = bound.address.family === "IPv6";
  const fd = libc.fcntl((bound as unknown as { fd: number }).fd, LINUX.F_DUPFD_CLOEXEC, 0);
  bound.close();
  const set = (level: number, option: number, value: number): number =>
    libc.setsockopt(fd, level, option, new Int32Array([value]), 4);
  // ICMP reports about earlier receipts would keep the socket readable, and fail later sends.
  set(LINUX.IPPROTO_IP, LINUX.IP_RECVERR, 0);
  if (isIpv6) set(LINUX.IPPROTO_IPV6, LINUX.IPV6_RECVERR, 0);
  const result = isIpv6
    ? set(LINUX.IPPROTO_IPV6, LINUX.IPV6_RECVPKTINFO, 1)
    : set(LINUX.IPPROTO_IP, LINUX.IP_PKTINFO, 1);
  if (result !== 0) throw new Error(`The UDP socket can't report local addresses (errno ${libc.errno()}).`);
  return fd;
}

/**
 * Serves a socket that is bound to every address, on Linux, answering each datagram from the address that it was sent
 * to. Left alone, the system picks the source by route, and NATs and connected sockets drop a reply from another
 * address. Bun neither tells a datagram's local address nor sets a reply's, so this makes the system calls itself.
 */
export function takeOverWildcardSocket(
  bound: Bun.udp.Socket<"buffer">,
  log: Log,
  receive: (datagram: Datagram) => void,
): GatewaySocket {
  const { port } = bound;
  const libc = openLibc();
  const fd = detach(libc, bound);
  const incoming = new Messages(DATAGRAMS_A_CALL);
  const outgoing = new Messages(REPLIES_A_CALL);
  const poller = new Worker(new URL("./poll-worker.ts", import.meta.url), { smol: true });
  const readingEnded = Promise.withResolvers<void>();
  let unsent: Reply[] = [];
  let retry: Timer | undefined;
  let closing: Promise<void> | undefined;

  /** Hands over what has arrived, in at most `CALLS_AT_ONCE` calls. Returns whether more may be waiting. */
  function readSome(): boolean {
    for (let call = 0; call < CALLS_AT_ONCE; call++) {
      const count = libc.recvmmsg(fd, incoming.headers, incoming.capacity, LINUX.MSG_DONTWAIT, null);
      const receivedMs = Date.now();
      for (let index = 0; index < count; index++) receive(incoming.take(index, receivedMs));
      if (count < incoming.capacity) return false;
    }
    return true;
  }

  /** Runs again in the next pass of the event loop, or when the poller says that there is more. */
  function read(): void {
    if (closing) readingEnded.resolve();
    else if (readSome()) setImmediate(read);
    else poller.postMessage(fd);
  }

  /** Returns how many of the replies are done with: none when the send buffer is full. */
  function sendSome(replies: Reply[]): number {
    for (const [index, { bytes, to }] of replies.entries()) outgoing.put(index, bytes, to as AddressedDatagram);
    const sent = libc.sendmmsg(fd, outgoing.headers, replies.length, LINUX.MSG_DONTWAIT);
    if (sent >= 0) return sent;
    if (libc.errno() === LINUX.EAGAIN) return 0;
    // The first reply failed. The address that it asked may be a broadcast address, or gone since.
    outgoing.forgetSource(0);
    if (libc.sendmmsg(fd, outgoing.headers, 1, LINUX.MSG_DONTWAIT) < 0) {
      log.debug({ errno: libc.errno() }, "a receipt could not be sent");
    }
    return 1;
  }

  function flush(): void {
    clearTimeout(retry);
    let next = 0;
    while (next < unsent.length) {
      const done = sendSome(unsent.slice(next, next + REPLIES_A_CALL));
      if (done === 0) break;
      next += done;
    }
    unsent = unsent.slice(next, next + MAX_UNSENT_REPLIES);
    if (unsent.length > 0) retry = setTimeout(flush, FULL_BUFFER_WAIT_MS);
  }

  async function close(): Promise<void> {
    clearTimeout(retry);
    // This wakes the poller. The descriptor stays open until it has answered, so that it never polls a reused number.
    libc.shutdown(fd, LINUX.SHUT_RD);
    await readingEnded.promise;
    poller.terminate();
    libc.close(fd);
  }

  poller.onmessage = read;
  // Ends the process, which would otherwise look healthy and hear nothing.
  poller.onerror = ({ message }): never => {
    throw new Error(`The UDP socket's poller failed: ${message}`);
  };
  poller.postMessage(fd);
  return {
    port,
    send(replies: Reply[]): void {
      if (closing) return;
      for (const reply of replies) unsent.push(reply);
      flush();
    },
    close: (): Promise<void> => (closing ??= close()),
  };
}
