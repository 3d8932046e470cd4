import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readHeader } from "../../src/protocol/frame.ts";

/**
 * A loopback UDP relay between clients and a gateway. `network(direction, header)` gives a delay in milliseconds for
 * each copy to pass on, so [] drops a datagram. `frames` has everything that clients transmitted.
 */
export async function startRelay(gatewayPort, network = (_direction, _header) => [0]) {
  const [front, back] = [createSocket("udp4"), createSocket("udp4")];
  let clientPort = 0;
  let open = true;
  const relay = {
    gatewayPort,
    network,
    gateway: "",
    frames: [],
    sequences: () => [...new Set(relay.frames.map(({ sequence }) => sequence))].sort((a, b) => a - b),
    /** Sequences that were transmitted with two different contents. */
    reused() {
      const first = new Map(relay.frames.toReversed().map(({ sequence, hex }) => [sequence, hex]));
      return relay.frames.filter(({ sequence, hex }) => first.get(sequence) !== hex).map(({ sequence }) => sequence);
    },
    [Symbol.dispose]() {
      open = false;
      front.close();
      back.close();
    },
  };
  const pass = (socket, bytes, port, delays) => {
    const send = () => open && socket.send(bytes, port, "127.0.0.1", () => {});
    for (const delay of delays) delay === 0 ? send() : setTimeout(send, delay);
  };
  front.on("message", (bytes, { port }) => {
    clientPort = port;
    const header = readHeader(bytes, 1400);
    relay.frames.push({ ...header, hex: bytes.toString("hex") });
    pass(back, bytes, relay.gatewayPort, relay.network("up", header));
  });
  back.on("message", (bytes) => {
    pass(front, bytes, clientPort, relay.network("down", { sequence: bytes.readUInt32BE(1) }));
  });
  for (const socket of [front, back]) await once(socket.on("error", () => {}).bind(0, "127.0.0.1"), "listening");
  relay.gateway = `127.0.0.1:${front.address().port}`;
  return relay;
}

export const DOWN = () => [];
export const CLEAR = () => [0];
