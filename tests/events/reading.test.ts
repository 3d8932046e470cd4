import { expect, test } from "bun:test";
import { CURRENT_SERIALISER, packOrigin, readingEnvelope, unpackOrigin } from "../../src/events/reading.ts";
import { packAttempt, unpackAttempts } from "../../src/history/packed-attempts.ts";
import { compileCodec } from "../../src/protocol/codec.ts";

// Databases hold rows like these, with a MAC over the envelope. If one fails, change the code and not the example.

const WORKSPACE = "01900000-0000-7000-8000-000000000001";
const DEVICE = "01900000-0000-7000-8000-000000000002";

const EXAMPLES = [
  {
    definition: {
      encoding: "bitpacked-v1",
      fields: [
        { name: "temperature", type: "fixed", min: -40, max: 85, precision: 0.1 },
        { name: "door", type: "boolean" },
        { name: "count", type: "uint", width: 64 },
        { name: "offset", type: "int", width: 5 },
        { name: "mask", type: "bitset", width: 3 },
        { name: "half", type: "float16" },
        { name: "single", type: "float32" },
        { name: "double", type: "float64" },
        { name: "mode", type: "enum", values: ["off", "eco", "full"] },
        { name: "note", type: "string", maxBytes: 6 },
        { name: "raw", type: "bytes", maxBytes: 2 },
      ],
    },
    id: "018bcfe5-687b-7000-8001-0a0b0c0d0200",
    reading_ms: 1_699_999_940_000,
    labels: { name: 'Kühl "A"', external_id: "S/1" },
    origin: "010382000000070000002affffffffffffffff",
    record: "2dbffffffffffffffffcd3e003dcccccd444b1ae4d6e2ef50400130ea488280000000803fc",
    envelope:
      `{"id":"018bcfe5-687b-7000-8001-0a0b0c0d0200","type":"telemetry.received","version":1,"workspace_id":"${WORKSPACE}",` +
      `"timestamp":"2023-11-14T22:12:20.000Z","received_at":"2023-11-14T22:13:20.123Z","time_source":"time_field",` +
      `"late":true,"device_id":"${DEVICE}","device_name":"Kühl \\"A\\"","device_external_id":"S/1",` +
      `"resource":{"type":"device","id":"${DEVICE}","version":18446744073709551615},` +
      `"correlation_id":"018bcfe5-687b-7000-8001-0a0b0c0d0000","payload":{"temperature":-3.5,"door":true,` +
      `"count":{"$integer":"18446744073709551615"},"offset":-7,"mask":5,"half":1.5,"single":0.10000000149011612,` +
      `"double":1e+21,"mode":"eco","note":"é\\"\\n","raw":{"$bytes":"00ff"}}}`,
  },
  {
    definition: {
      encoding: "legacy-le-v1",
      fields: [
        { name: "level", type: "float32" },
        { name: "missing", type: "float32" },
        { name: "total", type: "int32" },
        { name: "battery", type: "uint8" },
        { name: "open", type: "boolean" },
        { name: "site", type: "char", length: 4 },
        {
          name: "alarms",
          type: "flags",
          bits: [
            { name: "high", bit: 7 },
            { name: "low", bit: 0 },
          ],
        },
      ],
    },
    id: "018bcfe5-6800-7000-8001-0a0b0c0d0000",
    reading_ms: 1_700_000_000_000,
    labels: { name: "tank", external_id: null },
    origin: "010000ffffffff000000000000000000000100",
    record: "cdcccc3d0000c07ffeffffffc8006162000080",
    envelope:
      `{"id":"018bcfe5-6800-7000-8001-0a0b0c0d0000","type":"telemetry.received","version":1,"workspace_id":"${WORKSPACE}",` +
      `"timestamp":"2023-11-14T22:13:20.000Z","received_at":"2023-11-14T22:13:20.000Z","time_source":"transaction",` +
      `"device_id":"${DEVICE}","device_name":"tank","resource":{"type":"device","id":"${DEVICE}","version":256},` +
      `"correlation_id":"018bcfe5-6800-7000-8001-0a0b0c0d0000","payload":{"level":0.10000000149011612,"missing":null,` +
      `"total":-2,"battery":200,"open":false,"site":"ab","alarms":{"high":true,"low":false}}}`,
  },
];

test.each(EXAMPLES)("a stored $definition.encoding reading gives its first bytes", (example) => {
  const { definition, id, reading_ms, labels, record } = example;
  const values = compileCodec(definition).decode(Buffer.from(record, "hex"));
  const origin = unpackOrigin(example.origin);
  const device = { id: DEVICE, ...labels };
  expect(readingEnvelope({ id, workspace_id: WORKSPACE, reading_ms, device, origin, values })).toBe(example.envelope);
  expect(packOrigin(origin)).toBe(example.origin);
  const ofCustomer = { id, workspace_id: WORKSPACE, workspace_external_id: 'a"1', reading_ms, device, origin, values };
  expect(readingEnvelope(ofCustomer)).toBe(
    example.envelope.replace('"timestamp"', '"workspace_external_id":"a\\"1","timestamp"'),
  );
});

test("the current serialiser has examples", () => {
  expect(EXAMPLES.map(({ origin }) => unpackOrigin(origin).serialiser)).toContain(CURRENT_SERIALISER);
});

test("a stored origin keeps its place on the wire", () => {
  expect(unpackOrigin(EXAMPLES[0].origin)).toMatchObject({ slot: 3, wire_id: 7, sequence: 42 });
  expect(unpackOrigin("010001".padEnd(38, "0")).time_source).toBe("sample_interval");
});

test("stored outcomes give their attempts", () => {
  const single = {
    started_ms: 1_700_000_000_000,
    finished_ms: 1_700_000_000_020,
    elapsed_ms: 17,
    http_status: 204,
    probe: true,
    batch_id: null,
    batch_size: null,
  };
  const batch = { ...single, probe: false, batch_id: DEVICE, batch_size: 100 };
  const stored =
    "018bcfe56800 00000014 0011 00cc 01 0000 01 05  018bcfe56800 00000014 0011 00cc 00 0064 01900000000070008000000000000002 02 003f".replaceAll(
      " ",
      "",
    );
  expect(Object.fromEntries(unpackAttempts(Buffer.from(stored, "hex")))).toEqual({ 0: batch, 5: single, 63: batch });
  expect(packAttempt(single, [5]) + packAttempt(batch, [0, 63])).toBe(stored);
});
