import { deepStrictEqual, equal } from "node:assert/strict";
import * as fc from "fast-check";
import { compileCodec, decodePlaintext, encodePlaintext, RecordError } from "../../src/protocol/codec.ts";
import { LARGEST_FRAME_BYTES, openFrame, readHeader, sealFrame } from "../../src/protocol/frame.ts";
import { deriveKeys } from "../../src/protocol/keys.ts";
import { makeReceipt, readReceipt } from "../../src/protocol/receipt.ts";
import { slots } from "../protocol/arbitrary-slots.ts";
import { createRandom, mutated } from "./random.ts";

const SCHEMAS = 500;

function sampleOf(random, { definition, reading }, index) {
  const codec = compileCodec(definition);
  const header = { slot: 0, wantsReceipt: true, batch: random.chance(0.5), wireId: index + 1, sequence: index };
  const keys = deriveKeys(random.bytes(32), header.wireId);
  const plaintext = encodePlaintext(
    Array(header.batch ? random.between(1, 4) : 1).fill(codec.encode(reading)),
    header.batch,
  );
  const [frame, receipt] = [sealFrame(keys, header, plaintext), makeReceipt(keys, index)];
  deepStrictEqual(Buffer.from(openFrame(keys, frame)), plaintext);
  return { definition, codec, batch: header.batch, keys, plaintext, frame, receipt };
}

/** Nothing but the genuine bytes may pass for a frame or a receipt. */
function tryDatagram({ keys }, bytes) {
  equal(readReceipt(keys, bytes), null, "It passed for a receipt.");
  if (!readHeader(bytes, LARGEST_FRAME_BYTES)) return "datagrams with no valid header";
  equal(openFrame(keys, bytes), null, "It passed for a frame.");
  return "datagrams with a bad tag";
}

/** A record is refused by name, or gives values that survive JSON and, when bit-packed, give the same bytes again. */
function tryRecords({ definition, codec, batch }, bytes) {
  let readings = null;
  try {
    readings = decodePlaintext(codec, bytes, batch);
  } catch (error) {
    if (error instanceof RecordError) return `records refused as ${error.reason}`;
    throw error;
  }
  const withoutMinusZero = structuredClone(readings);
  for (const values of withoutMinusZero) for (const name in values) if (values[name] === 0) values[name] = 0;
  deepStrictEqual(JSON.parse(JSON.stringify(readings)), withoutMinusZero);
  if (definition.encoding === "bitpacked-v1") {
    deepStrictEqual(encodePlaintext(readings.map(codec.encode), batch), Buffer.from(bytes));
  }
  return "records decoded";
}

/** Puts `count` datagrams and as many records through the parsers. Gives how they ended, and what went wrong. */
export async function fuzzParsers(seed, count) {
  const random = createRandom(seed, "parsers");
  const samples = (await fc.sample(slots, { seed, numRuns: SCHEMAS })).map((slot, index) =>
    sampleOf(random, slot, index),
  );
  const tally = {};
  const violations = [];

  function attempt(parse, sample, bytes) {
    try {
      const ending = parse(sample, bytes);
      tally[ending] = (tally[ending] ?? 0) + 1;
    } catch (error) {
      violations.push(`${Buffer.from(bytes).toString("hex")} for ${JSON.stringify(sample.definition)}: ${error}`);
    }
  }

  for (let done = 0; done < count; done++) {
    const sample = random.pick(samples);
    const isRandom = random.chance(0.25);
    const length = random.between(0, random.chance(0.02) ? LARGEST_FRAME_BYTES + 100 : 64);
    const genuine = random.chance(0.9) ? sample.frame : sample.receipt;
    attempt(tryDatagram, sample, isRandom ? random.bytes(length) : mutated(random, genuine));
    attempt(tryRecords, sample, isRandom ? random.bytes(sample.plaintext.length) : mutated(random, sample.plaintext));
  }
  return { tally, violations };
}
