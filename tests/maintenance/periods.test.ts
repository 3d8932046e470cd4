import { expect, test } from "bun:test";
import { PERIOD_SIZE } from "../../src/db/partitions.ts";
import { DAY_SECONDS, HOUR_MS, MINUTE_MS } from "../../src/platform/time.ts";
import { DAY_MS, openScene, troublesOf } from "../recovery/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { afterDays, clean, firstPartitions, keysOf, storedEvents, tablesWithRowsOf } from "./cleaning.ts";
import { jump, letPass } from "./clock/scene.ts";

const WITHOUT_PAYLOADS = { events: "attached", postings: "attached", outcomes: "attached" };
const LOG = ["events", "payloads", "postings", "outcomes", "blocks"];

const openPeriod = async ({ sql }) => (await sql`select max(number) from periods`)[0].max;

async function deletedRows({ app }) {
  const { values } = await app.metrics.cleanedRows.get();
  return values.map(({ labels }) => labels.table).filter((table) => table !== "blocks" && LOG.includes(table));
}

async function sendReadings(waybill, scene, count = 1) {
  const device = await scene.createDevice();
  const [udp, frame] = [await waybill.udp(), framesOf(device.credential)];
  for (let sent = 0; sent < count; sent += 100) {
    await udp.confirm(
      frame(
        sent,
        Array.from({ length: Math.min(100, count - sent) }, (_, n) => ({ temperature: n / 10 })),
      ),
    );
  }
  return { device, csv: () => scene.get(`/v1/devices/${device.id}/readings.csv`) };
}

test("under the default terms a day goes by dropping its partitions, and no event is deleted, rewritten or copied", async () => {
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, { status: 200 });
  await sendReadings(waybill, scene);
  await scene.publish();
  await scene.settled({ status: "delivered" }, 2);
  await afterDays(waybill, 0.9);
  await scene.publish();
  await scene.settled({ status: "delivered" }, 3);
  expect(await openPeriod(waybill)).toBe(100_000);
  await afterDays(waybill, 0.1, 3);
  expect(await openPeriod(waybill)).toBe(100_001);
  await scene.publish();
  await scene.settled({ status: "delivered" }, 4);

  await afterDays(waybill, 6.89);
  expect(await storedEvents(waybill)).toEqual({ events: 4, records: 1, payloads: 3 });
  await afterDays(waybill, 0.02);
  expect(await firstPartitions(waybill)).toEqual(WITHOUT_PAYLOADS);
  expect(await storedEvents(waybill)).toEqual({ events: 4, records: 1, payloads: 1 });
  await afterDays(waybill, 22.98);
  expect([await firstPartitions(waybill), (await scene.search()).length]).toEqual([WITHOUT_PAYLOADS, 2]);
  await afterDays(waybill, 0.02, 3);
  expect([await firstPartitions(waybill), (await scene.search()).length]).toEqual([{}, 1]);
  expect([await waybill.count("blocks"), await waybill.count("readings")]).toEqual([1, 0]);
  expect([await deletedRows(waybill), troublesOf(waybill)]).toEqual([[], []]);
});

test("a period is opened early for a workspace that is running out of positions", async () => {
  await using waybill = await startWaybill();
  await waybill.createWorkspace();
  await waybill.sql`update workspace_state set next_position = ${100_000.75 * PERIOD_SIZE}`;
  await clean(waybill);
  await clean(waybill);
  expect(await openPeriod(waybill)).toBe(100_001);
});

test("while a backup holds every table, periods open and events are delivered, and the drop is finished afterwards", async () => {
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, { status: 200 });
  await scene.publish();
  await scene.settled({ status: "delivered" });
  await afterDays(waybill, 1);

  await waybill.sql.begin("isolation level repeatable read read only", async (backup) => {
    await backup`lock table events, payloads, postings, outcomes in access share mode`;
    await waybill.advanceClock(7 * DAY_MS);
    let isCleaning = true;
    const cleaned = clean(waybill).finally(() => (isCleaning = false));
    const published = (async () => {
      while (isCleaning) await scene.publish();
    })();
    do {
      // Nothing waits for a lock on a table of the log itself, behind which ingest would queue.
      const waits = await waybill.sql`select mode from pg_locks
        where not granted and relation = any(${LOG}::text[]::regclass[]) and mode <> 'ShareUpdateExclusiveLock'
          and database = (select oid from pg_database where datname = current_database())`;
      expect([...waits]).toEqual([]);
    } while (isCleaning);
    await Promise.all([cleaned, published]);
    await until(async () => (await scene.health()).backlog === 0);
    expect([await openPeriod(waybill), (await firstPartitions(waybill)).payloads]).toEqual([100_002, "detaching"]);
    expect(await backup`select from payloads_100000 where envelope like '%order.paid%'`).toHaveLength(1);
  });

  await until(async () => !(await clean(waybill).then(() => firstPartitions(waybill))).payloads);
  expect([await firstPartitions(waybill), troublesOf(waybill)]).toEqual([WITHOUT_PAYLOADS, []]);
});

test("a partition that was detached just before a crash is dropped by the next pass", async () => {
  await using waybill = await startWaybill();
  await (await waybill.createWorkspace()).publish();
  await afterDays(waybill, 1);
  await waybill.sql`alter table events detach partition events_100000`;
  await afterDays(waybill, 30);
  expect([await firstPartitions(waybill), await waybill.count("blocks")]).toEqual([{}, 0]);
});

test("an empty period stays while a transaction that began in it may still write to it", async () => {
  await using waybill = await startWaybill();
  await waybill.createWorkspace();
  await afterDays(waybill, 1);
  const partitions = async () =>
    (await waybill.sql`select from pg_class where relkind = 'r' and relname like '%100001'`).length;
  await waybill.sql.begin(async (writer) => {
    await writer`select from workspace_state for no key update`;
    await afterDays(waybill, 1);
    expect([await openPeriod(waybill), await partitions()]).toEqual([100_002, 4]);
  });
  await clean(waybill);
  expect(await partitions()).toBe(0);
});

test("an event dated ahead keeps its period, though it is not the last, and the others there are deleted", async () => {
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, { status: 200 });
  await jump(waybill, 20 * DAY_MS);
  await scene.publish();
  const [ahead] = await scene.settled({ status: "delivered" });
  await jump(waybill, -20 * DAY_MS);
  await scene.publishMany(100);
  await scene.settled({ status: "delivered" }, 101);

  await afterDays(waybill, 9);
  expect(await storedEvents(waybill)).toMatchObject({ events: 101, payloads: 1 });
  await afterDays(waybill, 23);
  expect([await scene.settled({ status: "delivered" }), (await storedEvents(waybill)).events]).toEqual([[ahead], 1]);
  await afterDays(waybill, 19);
  expect(await firstPartitions(waybill)).toEqual({});
});

test("terms shorter than a period are kept by deletes, which spare the block being filled and longer-lived readings", async () => {
  const env = { WAYBILL_PAYLOAD_RETENTION_SECONDS: "3600", WAYBILL_HISTORY_RETENTION_SECONDS: "7200" };
  await using waybill = await startWaybill({ env });
  await using scene = await openScene(waybill, { status: 200, destination: { batch: { max_events: 100 } } });
  const { csv } = await sendReadings(waybill, scene, 150);
  await scene.publishMany(2100);
  await until(async () => (await scene.health()).backlog === 0);
  const readings = await csv();
  await letPass(waybill, HOUR_MS / 2);
  await scene.publish();
  await until(async () => (await scene.health()).backlog === 0);

  await letPass(waybill, HOUR_MS / 2);
  await clean(waybill, 3);
  expect(await storedEvents(waybill)).toEqual({ events: 2251, records: 150, payloads: 1 });
  await letPass(waybill, HOUR_MS);
  await clean(waybill, 3);
  expect(await Promise.all(LOG.map((table) => waybill.count(table)))).toEqual([1, 0, 2, 1, 1]);
  await scene.settled({ status: "delivered" }, 1);
  expect([await csv(), await waybill.count("readings")]).toEqual([readings, 150]);

  await letPass(waybill, HOUR_MS);
  await clean(waybill, 3);
  expect(await waybill.count("events")).toBe(0);
  await scene.publish();
  const [id] = await scene.settled({ status: "delivered" }, 1);
  expect((await scene.trace(id)).outbound.state).toBe("available");
  expect(troublesOf(waybill)).toEqual([]);
});

const HALF_HOUR_TERMS = { WAYBILL_PAYLOAD_RETENTION_SECONDS: "1800", WAYBILL_HISTORY_RETENTION_SECONDS: "1800" };

/** As if so many events had been accepted and erased. */
const skipPositions = ({ sql }, count) =>
  sql`update workspace_state set next_position = (select max(number) from periods) * ${PERIOD_SIZE}::bigint + ${count}`;

test("under a short term a busy period ends after a thirtieth of it, and goes by a drop", async () => {
  await using waybill = await startWaybill({ env: HALF_HOUR_TERMS });
  await using scene = await openScene(waybill, { status: 200 });
  const afterMinutes = async (minutes) => {
    await letPass(waybill, minutes * MINUTE_MS);
    await clean(waybill);
    return openPeriod(waybill);
  };
  await scene.publish();
  await scene.settled({ status: "delivered" });
  expect(await afterMinutes(2)).toBe(100_000);
  await skipPositions(waybill, 20_032);
  await scene.publish();
  await scene.settled({ status: "delivered" }, 2);
  expect(await afterMinutes(0)).toBe(100_001);
  await skipPositions(waybill, 20_032);
  expect([await afterMinutes(0.5), await afterMinutes(0.5)]).toEqual([100_001, 100_002]);

  await afterMinutes(28);
  expect([(await scene.search()).length, (await storedEvents(waybill)).events]).toEqual([1, 2]);
  await afterMinutes(1);
  expect([await firstPartitions(waybill), await deletedRows(waybill), troublesOf(waybill)]).toEqual([{}, [], []]);
});

test("a day's payload term is kept to the minute once the partition before has gone", async () => {
  await using waybill = await startWaybill({ env: { WAYBILL_PAYLOAD_RETENTION_SECONDS: String(DAY_SECONDS) } });
  const scene = await waybill.createWorkspace();
  for (const days of [0.99, 0.02, 0.985]) {
    await afterDays(waybill, days);
    await scene.publish();
  }
  expect([await firstPartitions(waybill), (await storedEvents(waybill)).payloads]).toEqual([WITHOUT_PAYLOADS, 2]);
  await afterDays(waybill, 0.025);
  expect((await storedEvents(waybill)).payloads).toBe(1);
});

test("short periods stop while too many wait to be dropped", async () => {
  await using waybill = await startWaybill({ env: HALF_HOUR_TERMS });
  await waybill.createWorkspace();
  await waybill.sql`insert into periods select n, 0, 1e15 from generate_series(1, 44) as n`;
  await skipPositions(waybill, 20_032);
  await letPass(waybill, 2 * MINUTE_MS);
  await clean(waybill);
  expect(await openPeriod(waybill)).toBe(100_000);
  await waybill.sql`delete from periods where number = 1`;
  await clean(waybill);
  expect(await openPeriod(waybill)).toBe(100_001);
});

test("a term that is lengthened on the last day is honoured, and only readings still in their term are copied", async () => {
  await using waybill = await startWaybill();
  const scene = await waybill.createWorkspace();
  const old = await sendReadings(waybill, scene, 10);
  await afterDays(waybill, 0.5);
  const young = await sendReadings(waybill, scene, 2100);
  const readings = await young.csv();
  await afterDays(waybill, 29.4);
  await scene.patch("/v1/workspace", { reading_retention_seconds: 30.25 * DAY_SECONDS });

  await afterDays(waybill, 0.61, 3);
  expect([await firstPartitions(waybill), await waybill.count("readings")]).toEqual([{}, 2100]);
  expect(await young.csv()).toBe(readings);
  expect((await scene.get(`/v1/devices/${old.device.id}/readings`)).data).toEqual([]);
});

test("records are cleared when both of their terms have ended, and not before", async () => {
  await using waybill = await startWaybill();
  const scene = await waybill.createWorkspace();
  await scene.patch("/v1/workspace", { reading_retention_seconds: 10 * DAY_SECONDS });
  await sendReadings(waybill, scene, 2100);
  await afterDays(waybill, 0.5);
  const { csv } = await sendReadings(waybill, scene, 5);
  const readings = await csv();
  await afterDays(waybill, 9.4);
  expect((await storedEvents(waybill)).records).toBe(2105);
  await afterDays(waybill, 0.1, 3);
  expect([await storedEvents(waybill), await csv()]).toEqual([{ events: 2105, records: 5, payloads: 0 }, readings]);
  await afterDays(waybill, 0.5);
  expect((await storedEvents(waybill)).records).toBe(0);
});

test("old labels, lane settings, slots and removed destinations stay as long as an event needs them", async () => {
  await using waybill = await startWaybill();
  await using scene = await openScene(waybill, { status: 200 });
  const [renamed, deleted] = [await sendReadings(waybill, scene), await sendReadings(waybill, scene)];
  const idle = await sendReadings(waybill, scene);
  const ids = await scene.settled({ status: "delivered" }, 3);
  const sent = () => Promise.all(ids.map(async (id) => (await scene.trace(id)).outbound.body));
  const bodies = await sent();
  const profile_id = await scene.createProfile();
  const onOwnProfile = await scene.createDevice({ profile_id });
  await (await waybill.udp()).confirm(framesOf(onOwnProfile.credential)(0));
  await scene.settled({ status: "delivered" }, 4);
  await scene.patch(`/v1/devices/${renamed.device.id}`, { name: "Renamed" });
  for (const { id } of [deleted.device, onOwnProfile]) await scene.delete(`/v1/devices/${id}`);
  await scene.delete(`/v1/profiles/${profile_id}`);
  await scene.delete(scene.destination.path);
  await scene.createDestination(scene.receiver);
  const left = async () => ({
    labels: await waybill.count("device_labels"),
    settings: await waybill.count("lane_settings"),
    destinations: await waybill.count("destinations"),
    slots: (await waybill.sql`select from slots where profile_id = ${profile_id}`).length,
  });

  await afterDays(waybill, 6);
  expect(await sent()).toEqual(bodies);
  await afterDays(waybill, 23);
  expect(await left()).toEqual({ labels: 4, settings: 2, destinations: 2, slots: 1 });
  await afterDays(waybill, 2);
  expect(await left()).toEqual({ labels: 1, settings: 1, destinations: 1, slots: 0 });
  expect([...(await waybill.sql`select device_id from device_labels`)]).toEqual([{ device_id: idle.device.id }]);
  const tables = await tablesWithRowsOf(waybill, await keysOf(waybill, scene));
  expect(tables.filter((table) => LOG.includes(table))).toEqual([]);
});

test("a pass takes no more transactions for many idle workspaces than for one", async () => {
  await using waybill = await startWaybill();
  async function addIdleWorkspaces(count) {
    for (let n = 0; n < count; n++) {
      const workspace = await waybill.createWorkspace();
      await workspace.patch("/v1/workspace", { reading_retention_seconds: (n % 2 ? 400 : 10) * DAY_SECONDS });
      await sendReadings(waybill, workspace);
    }
  }
  async function transactionsOfAPass() {
    let count = 0;
    const { db } = waybill.app;
    const $client = new Proxy(db.$client, {
      get: (client, name) => {
        if (name === "reserve") count += 1;
        return client[name];
      },
    });
    await clean({ app: { ...waybill.app, db: Object.create(db, { $client: { value: $client } }) } });
    return count;
  }
  const counts = [];
  for (const workspaces of [2, 6]) {
    await addIdleWorkspaces(workspaces);
    for (const days of [12, 20]) {
      await afterDays(waybill, days);
      await clean(waybill);
      counts.push(await transactionsOfAPass());
    }
  }
  expect(counts[0]).toBeGreaterThan(0);
  expect(Math.max(...counts.slice(2))).toBeLessThanOrEqual(Math.max(...counts.slice(0, 2)));
});
