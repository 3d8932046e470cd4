import { afterAll, expect, test } from "bun:test";
import { sql } from "drizzle-orm";
import { prepared } from "../../src/db/statement.ts";
import { transaction } from "../../src/db/transaction.ts";
import { startWaybill } from "../support/waybill.ts";

const wb = await startWaybill();
afterAll(wb.dispose);
await wb.sql`create table notes (note text not null)`;

const note = prepared(sql`insert into notes values (${sql.placeholder("text")})`);

test("a query sees the writes deferred before it", async () => {
  const seen = transaction(wb.app.db, async (tx) => {
    tx.defer(note({ text: "first" }));
    return tx.execute(sql`delete from notes returning note`);
  });
  expect([...(await seen)]).toEqual([{ note: "first" }]);
});

test.each([
  ["the server", null],
  ["the driver", undefined],
])("a deferred write that %s refuses takes the others with it", async (_, text) => {
  let committed = false;
  const result = transaction(wb.app.db, async (tx) => {
    await tx.send(note({ text: "sent" }));
    tx.defer(note({ text: "deferred" }));
    tx.defer(note({ text }));
    tx.afterCommit(() => {
      committed = true;
    });
  });
  await expect(result).rejects.toThrow();
  expect([committed, await wb.count("notes")]).toEqual([false, 0]);
});

test("after its backend has died, nothing of a transaction runs on another connection", async () => {
  const result = transaction(wb.app.db, async (tx) => {
    const [{ pid }] = await tx.execute(sql`select pg_backend_pid() as pid`);
    await wb.sql`select pg_terminate_backend(${pid}, 30000)`;
    for (const text of ["one", "two", "three"]) await tx.send(note({ text })).catch(() => {});
    await tx.execute(sql`insert into notes values ('four')`).catch(() => {});
  });
  await expect(result).rejects.toThrow();
  expect(await wb.count("notes")).toBe(0);
});

test("commits are flushed even where the database's default says otherwise", async () => {
  await using first = await startWaybill();
  const [{ name }] = await first.sql`select current_database() as name`;
  await first.sql`alter database ${first.sql(name)} set synchronous_commit = off`;
  await using second = await startWaybill({ database: first.database });
  const show = sql`show synchronous_commit`;
  expect((await second.app.db.execute(show))[0].synchronous_commit).toBe("off");
  expect((await transaction(second.app.db, (tx) => tx.execute(show)))[0].synchronous_commit).toBe("on");
});
