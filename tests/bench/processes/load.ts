import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { enlargeReceiveBuffer } from "../../../src/ingest/udp/receive-buffer.ts";
import { compileCodec } from "../../../src/protocol/codec.ts";
import { FRAME_OVERHEAD_BYTES, sealFrame } from "../../../src/protocol/frame.ts";
import { deriveKeys } from "../../../src/protocol/keys.ts";
import { makeReceipt } from "../../../src/protocol/receipt.ts";
import { DEFINITION } from "../../support/numbered.ts";
import { serveParent } from "../child.ts";
import { clockMs, segmentSends } from "../system.ts";
import { FIRST_SEQUENCE, MAX_EVENTS, rootOf } from "../traffic.ts";

const codec = compileCodec(DEFINITION);
const FRAME_BYTES = FRAME_OVERHEAD_BYTES + codec.recordBytes;
const FRAMES_A_SEND = 64;
const SILENCE_MS = 3000;
const UNKNOWN_WIRE_IDS = 2 ** 31;

const frames = Buffer.alloc(MAX_EVENTS * FRAME_BYTES);
const tags = new Float64Array(MAX_EVENTS);
const sentAt = new Float64Array(MAX_EVENTS);
const answeredAt = new Float64Array(MAX_EVENTS);
/** Frame numbers, by six bytes of the tag that their receipt must have. */
const expected = new Map();
const tagOf = (receipt) => Buffer.prototype.readUIntLE.call(receipt, 5, 6);

let fleet = null;
let keys = null;
let socket = null;
let timer = null;
let heardAt = 0;
let [sealed, sent, answered, givenUp, allowed] = [0, 0, 0, 0, 0];

function sealUpTo(count) {
  for (; sealed < count; sealed++) {
    const device = sealed % keys.length;
    const sequence = FIRST_SEQUENCE + Math.floor(sealed / keys.length);
    const wireId = fleet.spoiled && sealed % 2 ? UNKNOWN_WIRE_IDS + sealed : fleet.firstWireId + device;
    const record = codec.encode({ temperature: (sealed % 400) / 10, number: sealed });
    const frame = sealFrame(keys[device], { slot: 0, wantsReceipt: true, batch: false, wireId, sequence }, record);
    if (fleet.spoiled) frame[FRAME_BYTES - 1] ^= 1;
    frames.set(frame, sealed * FRAME_BYTES);
    tags[sealed] = tagOf(makeReceipt(keys[device], sequence));
    expected.set(tags[sealed], sealed);
  }
}

/** A fleet's frames are the same every time, so the first process to seal them leaves them in a file for the next. */
function stockUpTo(count) {
  const { stockFolder, devices, firstWireId, spoiled } = fleet;
  const path = join(stockFolder, [devices, firstWireId, spoiled].join("-"));
  const saved = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  const savedCount = saved.length / (FRAME_BYTES + tags.BYTES_PER_ELEMENT);
  const tagBytes = Buffer.from(tags.buffer);
  saved.copy(frames, 0, 0, savedCount * FRAME_BYTES);
  saved.copy(tagBytes, 0, savedCount * FRAME_BYTES);
  for (; sealed < Math.min(count, savedCount); sealed++) expected.set(tags[sealed], sealed);
  sealUpTo(count);
  if (sealed <= savedCount) return;
  const parts = [frames.subarray(0, sealed * FRAME_BYTES), tagBytes.subarray(0, sealed * tags.BYTES_PER_ELEMENT)];
  writeFileSync(path, Buffer.concat(parts));
}

function sendUpTo(count) {
  const last = Math.min(count, allowed, MAX_EVENTS);
  // A sender that has fallen behind must still read its receipts.
  const yieldAt = clockMs() + 5;
  while (sent < last && clockMs() < yieldAt) {
    const end = Math.min(last, sent + FRAMES_A_SEND);
    sealUpTo(end);
    sentAt.fill(clockMs(), sent, end);
    if (!socket.send(frames.subarray(sent * FRAME_BYTES, end * FRAME_BYTES))) return;
    sent = end;
  }
}

function receive(_socket, receipt) {
  const tag = tagOf(receipt);
  const number = expected.get(tag);
  if (number === undefined) return;
  expected.delete(tag);
  heardAt = answeredAt[number] = clockMs();
  answered += 1;
}

function every(ms, tick) {
  clearInterval(timer);
  heardAt = clockMs();
  timer = setInterval(tick, ms);
}

serveParent({
  /** `spoiled` makes half of the frames forged, and half from unknown devices. */
  async prepare({ port, devices, firstWireId = 1, spoiled = false, stockFolder }) {
    fleet = { devices, firstWireId, spoiled, stockFolder };
    keys = Array.from({ length: devices }, (_, index) => deriveKeys(rootOf(firstWireId + index), firstWireId + index));
    socket = await Bun.udpSocket({
      hostname: "127.0.0.1",
      connect: { hostname: "127.0.0.1", port },
      socket: { data: receive, error() {} },
    });
    enlargeReceiveBuffer(socket);
    segmentSends(socket, FRAME_BYTES);
  },
  /** Seals frames ahead of a measurement. Any more are sealed as they go. */
  stock: (count) => stockUpTo(Math.min(sent + count, MAX_EVENTS)),
  /** Keeps `window` frames unanswered, up to the frame number `limit`. */
  saturate(window, limit = Infinity) {
    allowed = limit;
    givenUp = sent - answered;
    every(2, () => {
      if (clockMs() - heardAt > SILENCE_MS) [givenUp, heardAt] = [sent - answered, clockMs()];
      sendUpTo(answered + givenUp + window);
    });
  },
  /** Sends at a steady rate, whatever comes back. */
  pace(perSecond) {
    const [from, startMs] = [sent, clockMs()];
    allowed = Infinity;
    every(1, () => sendUpTo(from + Math.floor(((clockMs() - startMs) * perSecond) / 1000)));
  },
  allowUpTo(limit) {
    allowed = limit;
  },
  counts: () => ({ sent, answered }),
  /** Stops sending, and waits for the receipts that are still coming. */
  async stop() {
    clearInterval(timer);
    heardAt = clockMs();
    while (!fleet.spoiled && answered < sent && clockMs() - heardAt < SILENCE_MS / 2) await Bun.sleep(10);
    return { sent, answered };
  },
  sentAt: (from, to) => sentAt.slice(from, to),
  answeredAt: (from, to) => answeredAt.slice(from, to),
});
