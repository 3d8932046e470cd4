import { beforeAll, describe, expect, test } from "bun:test";
import { sql } from "drizzle-orm";
import * as fc from "fast-check";
import { deliveryFilter, selectionOf } from "../../src/history/search/filter.ts";
import { findIds } from "../../src/history/search/selection.ts";
import { inSnapshot } from "../../src/history/snapshot.ts";
import { parseInput } from "../../src/platform/input.ts";
import { openScene, sharedWaybill, withRecovery } from "../recovery/scene.ts";
import { matches, singleFilters } from "../support/filters.ts";
import { everyPage } from "../support/history.ts";
import { hang } from "../support/receiver.ts";
import { POLLED } from "../support/scene.ts";
import { withoutAutovacuum } from "../support/table-reads.ts";
import { framesOf } from "../support/udp.ts";
import { makeHistory } from "./mixed-history.ts";

const idsOf = (rows) => rows.map(({ id }) => id);

describe("over a loaded history", () => {
  const waybill = sharedWaybill({ env: POLLED });
  let history = {};
  let singles = [];
  let all = [];
  beforeAll(async () => {
    await withoutAutovacuum(waybill);
    history = await makeHistory(waybill);
    singles = singleFilters(history.filters);
    all = history.all;
  });

  test("every filter, alone and with others, finds what a plain scan finds", async () => {
    expect(all).toHaveLength(12_000);
    const combined = await fc.sample(fc.shuffledSubarray(singles, { minLength: 2, maxLength: 3 }), {
      seed: 4,
      numRuns: 80,
    });
    const workspace = withRecovery(history.workspace);
    for (const filter of [...singles, ...combined.map((parts) => Object.assign({}, ...parts))]) {
      const expected = all.filter((row) => matches(row, filter));
      expect([filter, idsOf(await workspace.search({ ...filter, limit: 50 }))]).toEqual([
        filter,
        idsOf(expected.slice(0, 50)),
      ]);
      // The rule has not changed, so no skipped delivery is eligible. Nor is a test.
      const status = filter.status === "cancelled" ? "cancelled" : "failed";
      const eligible = all
        .filter(
          (row) =>
            filter.status !== "skipped" && row.event_type !== "waybill.test" && matches(row, { ...filter, status }),
        )
        .reverse();
      const { delivery_ids, total } = await workspace.preview({ filter });
      expect([filter, delivery_ids, total]).toEqual([filter, idsOf(eligible.slice(0, 100)), eligible.length]);
    }
  });

  test("no single filter reads more than a few pages' worth of rows, with or without statistics", async () => {
    const rowsRead = async ({ db }) => {
      const [{ read }] = await db.execute(sql`select sum(pg_stat_get_xact_tuples_returned(oid))::int as read
        from pg_class where relname ~ '^(deliveries|queue|events|blocks|postings|outcomes)'`);
      return read;
    };
    for (const statement of ["select", "analyze"]) {
      await waybill.sql.unsafe(statement);
      for (const filter of singles) {
        const read = await inSnapshot(waybill.app, history.workspace.id, async (snapshot) => {
          const before = await rowsRead(snapshot);
          const selection = selectionOf(snapshot, parseInput(deliveryFilter, filter));
          await findIds(snapshot, selection, { newestFirst: true, limit: 10 });
          return (await rowsRead(snapshot)) - before;
        });
        // The log is read by blocks, and few of a block's events were skipped.
        expect(read, JSON.stringify(filter)).toBeLessThan(filter.status === "skipped" ? 1200 : 400);
      }
    }
  });

  test("another workspace finds none of it, whatever IDs it names", async () => {
    const other = withRecovery(await waybill.createWorkspace());
    for (const filter of singles) expect(await other.search(filter)).toEqual([]);
  });

  test("a bad filter is refused by name", async () => {
    for (const query of [
      "status=lost",
      "device_id=1",
      "from=yesterday",
      "min_attempts=-1",
      "max_attempts=1e99",
      "event_type=%00",
      "cursor=x",
      "colour=red",
    ]) {
      const { status, body } = await history.workspace.call("GET", `/v1/deliveries?${query}`);
      expect([status, body.errors[0].field]).toEqual([400, query.split("=")[0]]);
    }
  });
});

describe("over live traffic", () => {
  const waybill = sharedWaybill();

  test("paging while rows are added repeats none and skips none", async () => {
    await using scene = await openScene(waybill, { status: 200 });
    await scene.publishMany(120);
    const existing = idsOf(await scene.search());
    expect((await scene.get("/v1/deliveries")).data).toHaveLength(50);
    expect(
      idsOf(
        await everyPage(scene, "/v1/deliveries", { destination_id: scene.destination.id, limit: 50 }, () =>
          scene.publishMany(30),
        ),
      ),
    ).toEqual(existing);
  });

  test("a running attempt counts, once", async () => {
    const retry = { max_attempts: 5, backoff_seconds: 0.01, jitter_seconds: 0 };
    const respond = (request) => (request.number < 3 ? 500 : hang(request));
    await using scene = await openScene(waybill, { respond, destination: { retry, limits: { concurrency: 1 } } });
    await scene.publish();
    await scene.receiver.waitFor(3);
    await scene.publish();
    const [waiting, running] = await scene.search();
    const count = scene.receiver.requests.length;
    expect(running).toMatchObject({ status: "delivering", attempt_count: count, next_attempt_at: null });
    for (const filter of [{ status: "delivering" }, { min_attempts: 2 }, { min_attempts: count }]) {
      expect(await scene.search(filter)).toEqual([running]);
    }
    for (const filter of [{ status: "pending" }, { max_attempts: 0 }, { max_attempts: count - 1 }]) {
      expect(await scene.search(filter)).toEqual([waiting]);
    }
  });

  test("a frame's readings, and an event published about them, share a correlation ID", async () => {
    await using scene = await openScene(waybill, { status: 200 });
    const frame = framesOf((await scene.createDevice()).credential);
    const udp = await waybill.udp();
    await udp.confirm(frame(0, [{ temperature: 1 }, { temperature: 2 }]));
    await scene.receiver.waitFor(2);
    const { correlation_id } = scene.receiver.accepted[0];
    await udp.confirm(frame(1));
    await scene.publish({}, { correlation_id });
    expect((await scene.search({ correlation_id })).map(({ protocol }) => protocol)).toEqual([
      "http",
      "secure-v2",
      "secure-v2",
    ]);
  });
});
