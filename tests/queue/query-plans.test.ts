import { expect, test } from "bun:test";
import { BLOCK_SIZE } from "../../src/events/positions.ts";
import { backlogOf } from "../support/history.ts";
import { startReceiver } from "../support/receiver.ts";
import { readsAtStop, withoutAutovacuum } from "../support/table-reads.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const DEVICES = 1500;
const EVENTS = 2 * DEVICES;
const TABLES = [
  "events",
  "payloads",
  "blocks",
  "postings",
  "outcomes",
  "device_labels",
  "queue",
  "deliveries",
  "credentials",
  "devices",
];

test("plans that were made while the tables were tiny still read only the rows that they need", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver({ respond: (request) => (request.number % 5 === 0 ? 503 : 204) });
  const ws = await wb.createWorkspace({ limits: { rate_per_second: 100_000 } });
  const retry = { backoff_seconds: 0, jitter_seconds: 0, max_attempts: 20 };
  await ws.createDestination(receiver, {
    retry,
    breaker: { failures: 10_000 },
    limits: { concurrency: 8, rate_per_second: 100_000 },
  });
  const udp = await wb.udp();
  const first = await ws.createDevice();
  await udp.confirm(framesOf(first.credential)(0));
  await until(async () => (await backlogOf(ws)) === 0);
  await withoutAutovacuum(wb);
  await wb.sql`vacuum analyze`;
  // A connection keeps a statement's plan from its sixth use on.
  for (let count = 0; count < 40; count += 1) {
    await udp.confirm(framesOf((await ws.createDevice()).credential)(0));
    await ws.publish();
  }

  const csv = ["name", ...Array(DEVICES).fill("meter")].join("\n");
  const { body } = await ws.call("POST", `/v1/devices/import?profile_id=${first.profile_id}`, csv);
  for (const [index, device] of body.data.entries()) {
    const frame = framesOf(device.credential)(0);
    if (index % 100 < 99) udp.send(frame);
    else
      await Promise.all([
        udp.confirm(frame),
        ws.post("/v1/events", { events: Array(100).fill({ type: "order.paid", payload: {} }) }),
      ]);
  }
  await until(() => receiver.accepted.length === EVENTS + 81);

  const read = await readsAtStop(wb, TABLES);
  expect(
    read
      .filter(({ rows }) => rows > 0)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(TABLES.toSorted());
  // A retry finds its event by reading that event's block.
  const mostRows = (name) => (name === "events" ? EVENTS * BLOCK_SIZE : DEVICES * 15);
  expect(read.filter(({ name, rows, pages }) => rows > mostRows(name) || pages > DEVICES * 60)).toEqual([]);
});
