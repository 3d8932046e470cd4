import { expect, test } from "bun:test";
import { generateSecret } from "../../src/protocol/signature.ts";
import { startExampleReceiver } from "./example-receiver.ts";
import { postSigned } from "./signed-request.ts";

const envelope = (id, version, payload) =>
  `{"id":"${id}","type":"order.paid","timestamp":"2027-01-01T00:00:00.000Z",` +
  `${version ? `"resource":{"type":"order","id":"7","version":${version}},` : ""}"payload":${payload}}`;

test("the example stores each event once, as it was sent, and keeps the newest state", async () => {
  const [secret, previous] = [generateSecret(), generateSecret()];
  await using receiver = await startExampleReceiver(`${secret}, ${previous}`);
  const payload = '{"total":9007199254740993,"rate":1.10,"note":"a\\u0000é"}';
  const [older, newer, plain] = [envelope("a", 9, "{}"), envelope("b", 10, payload), envelope("c", 0, "null")];

  for (const body of [newer, newer, `[${older},${newer},${plain}]`]) {
    expect(await postSigned(receiver.url, previous, body)).toBe(204);
  }
  expect(await postSigned(receiver.url, generateSecret(), envelope("d", 11, "{}"))).toBe(401);

  expect(receiver.query("SELECT envelope FROM events ORDER BY id").map((row) => row.envelope)).toEqual([
    older,
    newer,
    plain,
  ]);
  expect(receiver.query("SELECT * FROM latest_state")).toEqual([
    { resource_type: "order", resource_id: "7", version: 10, event_id: "b", payload },
  ]);
});
