import { enlargeReceiveBuffer } from "../../src/ingest/udp/receive-buffer.ts";
import { compileCodec, encodePlaintext } from "../../src/protocol/codec.ts";
import { sealFrame } from "../../src/protocol/frame.ts";
import { deriveKeys } from "../../src/protocol/keys.ts";
import { makeReceipt } from "../../src/protocol/receipt.ts";
import { THERMOMETER } from "./client.ts";
import { until } from "./until.ts";

/**
 * Makes a credential's frames. `frame(sequence, values)` takes one reading, a list for a batch, or raw plaintext, and
 * gives `{bytes, receipt}`: the datagram, and in hex the receipt that would answer it.
 */
export function framesOf({ wire_id, root_secret }, definition = THERMOMETER) {
  const keys = deriveKeys(Buffer.from(root_secret, "hex"), wire_id);
  const codec = compileCodec(definition);
  return (sequence, values = { temperature: 4.2 }, header = {}) => {
    const batch = Array.isArray(values);
    const plaintext = values instanceof Uint8Array ? values : encodePlaintext([values].flat().map(codec.encode), batch);
    const bytes = sealFrame(
      keys,
      { slot: 0, wantsReceipt: true, batch, wireId: wire_id, sequence, ...header },
      plaintext,
    );
    return { bytes, receipt: Buffer.from(makeReceipt(keys, sequence)).toString("hex") };
  };
}

/** A loopback socket that sends to one gateway and keeps, in hex, whatever comes back. */
export async function openUdp(gatewayPort) {
  const replies = [];
  const socket = await Bun.udpSocket({
    hostname: "127.0.0.1",
    socket: { data: (_socket, bytes) => void replies.push(bytes.toString("hex")), error() {} },
  });
  enlargeReceiveBuffer(socket);
  function send(frame, port = gatewayPort) {
    try {
      return socket.send(frame.bytes ?? frame, port, "127.0.0.1");
    } catch (error) {
      // This is news of an earlier datagram that met a closed port. The present one has not left.
      if (error.code === "ECONNREFUSED") return send(frame, port);
      throw error;
    }
  }
  return {
    replies,
    send,
    /** Sends the frame once and waits for its receipt. */
    async confirm(frame, port = gatewayPort) {
      const from = replies.length;
      send(frame, port);
      await until(() => replies.includes(frame.receipt, from));
    },
    close: () => socket.close(),
    [Symbol.dispose]: () => socket.close(),
  };
}
