import { expect, spyOn, test } from "bun:test";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

/** Makes PostgreSQL answer writes to these tables as it does with a full disk. */
async function fillDisk({ sql }, tables) {
  await sql`create function full_disk() returns trigger language plpgsql as $$ begin raise sqlstate '53100'; end $$`;
  for (const table of tables) {
    await sql.unsafe(`create trigger full_disk before insert on ${table} execute function full_disk()`);
  }
}

/** A slow answer also makes a server unready, so this waits for another verdict. */
const verdict = ({ url }) =>
  until(async () => {
    const response = await fetch(`${url}/readyz`);
    const { status } = await response.json();
    return status !== "database_unavailable" && [response.status, status];
  });

test("a server with no traffic is not ready while nothing can be written", async () => {
  await using wb = await startWaybill();
  expect(await verdict(wb)).toEqual([200, "ready"]);
  await fillDisk(wb, ["heartbeats"]);
  expect(await verdict(wb)).toEqual([503, "database_full"]);
});

test("a real commit that finds no space makes a server unready for ten seconds", async () => {
  await using wb = await startWaybill();
  const ws = await wb.createWorkspace();
  await fillDisk(wb, ["idempotency_keys"]);
  const event = { type: "order.paid", payload: {}, idempotency_key: "k" };
  expect((await ws.call("POST", "/v1/events", event)).status).toBe(503);
  expect(await verdict(wb)).toEqual([503, "database_full"]);

  await wb.sql`drop function full_disk cascade`;
  const now = performance.now.bind(performance);
  using _later = spyOn(performance, "now").mockImplementation(() => now() + 10_000);
  expect(await verdict(wb)).toEqual([200, "ready"]);
});
