import { expect, test } from "bun:test";
import { startReceiver } from "../support/receiver.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";

const DEVICES = 1500;
const TABLES = ["queue", "deliveries", "payloads", "credentials", "devices"];

test("plans that were made while the tables were tiny still read only the rows that they need", async () => {
  await using wb = await startWaybill();
  await using receiver = startReceiver({ respond: (request) => (request.number % 50 === 0 ? 503 : 204) });
  const ws = await wb.createWorkspace({ limits: { rate_per_second: 100_000 } });
  const retry = { backoff_seconds: 0, jitter_seconds: 0 };
  await ws.createDestination(receiver, { retry, limits: { concurrency: 8, rate_per_second: 100_000 } });
  const udp = await wb.udp();
  const first = await ws.createDevice();
  await udp.confirm(framesOf(first.credential)(0));
  await until(async () => (await wb.count("queue")) === 0);
  for (const table of TABLES) await wb.sql`alter table ${wb.sql(table)} set (autovacuum_enabled = false)`;
  await wb.sql`vacuum analyze`;
  // A connection keeps a statement's plan from its sixth use on.
  for (let count = 0; count < 40; count += 1) await udp.confirm(framesOf((await ws.createDevice()).credential)(0));

  const csv = ["name", ...Array(DEVICES).fill("meter")].join("\n");
  const { body } = await ws.call("POST", `/v1/devices/import?profile_id=${first.profile_id}`, csv);
  for (const [index, device] of body.data.entries()) {
    const frame = framesOf(device.credential)(0);
    if (index % 100 === 99) await udp.confirm(frame);
    else udp.send(frame);
  }
  await until(() => receiver.accepted.length === DEVICES + 41);

  // A backend reports its statistics as it ends.
  await wb.stop();
  const backends = () =>
    wb.sql`select from pg_stat_activity where datname = current_database() and application_name like 'waybill%'`;
  await until(async () => (await backends()).length === 0);
  const read = await wb.sql`
    select relname, (seq_tup_read + (select sum(idx_tup_fetch) from pg_stat_user_indexes i where i.relid = t.relid))::int as rows,
      (select heap_blks_hit + idx_blks_hit from pg_statio_user_tables io where io.relid = t.relid)::int as pages
    from pg_stat_user_tables t where relname in ${wb.sql(TABLES)}`;
  expect(read.filter(({ rows }) => rows < DEVICES)).toEqual([]);
  expect(read.filter(({ rows, pages }) => rows > DEVICES * 15 || pages > DEVICES * 60)).toEqual([]);
});
