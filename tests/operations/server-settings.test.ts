import { expect, test } from "bun:test";
import postgres from "postgres";
import { connect } from "../../src/db/connection.ts";
import { createPartitions } from "../../src/db/partitions.ts";
import { openScene, troublesOf } from "../recovery/scene.ts";
import { createTestDatabase } from "../support/database.ts";
import { startWaybill } from "../support/waybill.ts";

/** Its positions have 16 digits. */
const LATE_PERIOD = 300_000;

async function databaseWithOddOutput() {
  const database = await createTestDatabase();
  await using sql = postgres(database.url);
  const name = sql(new URL(database.url).pathname.slice(1));
  await sql`alter database ${name} set extra_float_digits = 0`;
  await sql`alter database ${name} set datestyle = 'german'`;
  await sql`alter database ${name} set bytea_output = 'escape'`;
  return { ...database, [Symbol.asyncDispose]: () => database.drop() };
}

test("a connection reads exact values, however the server prints them by default", async () => {
  await using database = await databaseWithOddOutput();
  await using sql = connect(database.url).$client;
  const [row] = await sql.unsafe("select 2 ^ 52 + 1 as double, to_timestamp(86400) as time, '\\x41ff'::bytea as bytes");
  expect({ ...row }).toEqual({
    double: 2 ** 52 + 1,
    time: expect.stringMatching(/^1970-01-0[12] /),
    bytes: Buffer.from([0x41, 0xff]),
  });
});

test("on such a server, events at late positions are each delivered once", async () => {
  await using database = await databaseWithOddOutput();
  await using waybill = await startWaybill({ database });
  await using scene = await openScene(waybill, { status: 200 });
  await createPartitions((await waybill.app.cells.of(scene.id)).db, LATE_PERIOD);
  await waybill.sql`insert into periods (number, opened_ms) values (${LATE_PERIOD}, ${Date.now()})`;
  for (let sent = 0; sent < 12; sent++) await scene.publish();
  await scene.settled({ status: "delivered" }, 12);
  const [{ digits }] = await waybill.sql`select max(length(position::text)) as digits from events`;
  expect([digits, scene.receiver.accepted.length, troublesOf(waybill)]).toEqual([16, 12, []]);
});
