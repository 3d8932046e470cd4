import { expect, test } from "bun:test";
import { hashToken } from "../../src/accounts/tokens.ts";
import { connect } from "../../src/db/connection.ts";
import { installation } from "../../src/db/tables/shared/installation.ts";
import { mayBeOfRoot } from "../../src/fleet/retire.ts";
import { parsePublication } from "../../src/ingest/http/input.ts";
import { digestOf, judge } from "../../src/protocol/replay-window.ts";
import { openKeyring } from "../../src/secrets/keyring.ts";
import { createTestDatabase } from "../support/database.ts";

// Databases hold values like these, and SQL migrations can't recompute them. If one fails, change the code, not the value.

const WORKSPACE = "01900000-0000-7000-8000-000000000001";
const DESTINATION = "01900000-0000-7000-8000-000000000002";
const DELIVERY = "01900000-0000-7000-8000-000000000301";
const SEALED_KEYS =
  "XtZ8YWxXQZ2jgO9LRfsWtahHPsuW87JpzKU+wuy9QPPHc2cnJNASX0GvyOpWatQdJmJqnlkSbnKrs5dE6TO3+XF5TeiQJNx6vM9ie+IIFPX8Jpa9kgYIYJ8BfpQ=";

test("the first release's keyring opens, with its secrets and MACs", async () => {
  const { url, drop } = await createTestDatabase();
  const db = connect(url);
  await using _dropping = { [Symbol.asyncDispose]: () => db.$client.end().then(drop) };
  await db.insert(installation).values({ sealed_keys: Buffer.from(SEALED_KEYS, "base64") });
  const keyring = await openKeyring(db, "5a".repeat(32));

  for (const [kind, id, sealed] of [
    ["root", 7, "AOHaoXjGZ690k7G9oZ+IW3tII4DjUaysYiwmeES3KLQ="],
    ["signing_secret", DESTINATION, "7FTk638iOjP5aJJ/0t4AJNyQX1Po64zpp3mNNEGg5IiVRIoWfUWX4fbu"],
    ["auth", DESTINATION, "qYBRLKU10JWSfJv3lPyL231VVo9DDdBExDUTkx/WZ4M="],
  ]) {
    expect(keyring.unseal(kind, WORKSPACE, id, Buffer.from(sealed, "base64")).toString()).toBe(kind);
  }
  const event = { id: `${DELIVERY.slice(0, -2)}00`, position: 429_496_729_600_007, lanes: "09" };
  expect(keyring.eventMac(WORKSPACE, event, '{"é":1}')).toBe("5b76bddb5a509e2e29abc7210b49ef6c");
  expect(keyring.format1Mac(WORKSPACE, DESTINATION, DELIVERY, '{"é":1}')).toBe("df21af55f5ade31aea3b25fe0cfa5e46");
});

test("its tokens and deleted roots are still recognised", () => {
  expect(hashToken("token").toString("hex")).toBe("3c469e9d6c5875d37a43f353d4f88e61fcf812c66eee3457465a40b0da4153e0");
  const fingerprint = Buffer.from("db48ff4d3783213393971f2b4be62a2b3398829980e200038d6046e01195bd8e", "hex");
  expect(mayBeOfRoot(fingerprint, Buffer.alloc(32, 7))).toBe(true);
});

test.each([
  [
    '{"type":"order.paid","payload":{"total":1.10},"idempotency_key":"k"}',
    "bc8ba4f8d5efcdcbb2c3431c6a5a2380b9ed75d62da1cba29deaed79a4a302fa",
  ],
  [
    '{"type":"order.paid","payload":null,"idempotency_key":"k","resource":{"type":"order","id":"7","version":2},"correlation_id":"c","version":3,"severity":4}',
    "c7094cf4a8391aec91d6083dc85c075fe3019a9fbb40d51118efc4160246ef0f",
  ],
])("an event that it took is still a repeat, not a conflict: %s", (body, digest) => {
  expect(parsePublication(body).events[0].idempotency.digest).toBe(digest);
});

test("a frame in one of its replay windows is still a duplicate", () => {
  const frame = Buffer.from(Array.from({ length: 25 }, (_, index) => index));
  const window = { floor: -1, highest: 9, digests: "ffffffffffffffff" + "0000000000000000" + "1112131415161718" };
  const verdicts = [9, 8, 7].map((sequence) => judge(window, sequence, digestOf(frame)));
  expect(verdicts).toEqual(["conflict", "accept", "duplicate"]);
});
