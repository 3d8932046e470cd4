import { expect, test } from "bun:test";
import { preflight } from "../../../src/maintenance/upgrade/preflight.ts";
import { createWorkspace, workspaceClient } from "../../support/client.ts";
import { migrateTestDatabase } from "../../support/database.ts";
import { runWaybill, serveWaybill, spawnWaybill } from "../../support/process.ts";
import { framesOf, openUdp } from "../../support/udp.ts";
import { until } from "../../support/until.ts";
import { startOldInstallation } from "./old-installation.ts";

const SLOW_MS = 120_000;
const READINGS_A_FRAME = 50;

async function allEventIds(api) {
  const ids = [];
  let page = await api.get("/v1/events?limit=100");
  for (;;) {
    ids.push(...page.data.map(({ id }) => id));
    if (!page.next_cursor) return ids;
    page = await api.get(`/v1/events?limit=100&cursor=${page.next_cursor}`);
  }
}

test(
  "an upgrade that is killed within its batches loses and repeats nothing",
  async () => {
    await using old = await startOldInstallation();
    const { api, sql, env } = old;
    using udp = await openUdp(old.server.udpPort);
    async function sendReadings(client, frames) {
      const device = await client.createDevice();
      const frame = framesOf(device.credential);
      for (let sequence = 0; sequence < frames; sequence++) {
        await udp.confirm(frame(sequence, Array(READINGS_A_FRAME).fill({ temperature: 4 })));
      }
    }
    const other = await createWorkspace(old.server.url);
    await sendReadings(other, 2);
    await sendReadings(api, 45);
    const batch = { max_events: 100 };
    const { id, receiver } = await old.destination("paused", () => 200, { batch, event_types: ["telemetry.received"] });
    await api.post(`/v1/destinations/${id}/pause`);
    await sendReadings(api, 45);
    const stored = await sql`select workspace_id, id from events order by id desc`;
    await old.server.stop();

    // A batch that has written its events stops at its row of progress, if that would pass `done`.
    await sql`create table stops (name text, done float8)`;
    await sql.unsafe(`create table waybill_migration_steps (
      number integer primary key generated always as identity, name text not null unique, title text not null,
      cursor text, done float8 not null default 0, total float8 not null, finished_at timestamptz);
    create function stop() returns trigger language plpgsql as $$ begin
      if exists (select from stops where name = new.name and done < new.done) then perform pg_advisory_xact_lock(1); end if;
      return new; end $$;
    create trigger stop before update on waybill_migration_steps for each row execute function stop()`);
    const holder = await sql.reserve();
    for (const [name, command] of [
      ["log: queued events", "migrate"],
      ["log: finished history", "serve"],
    ]) {
      await sql`insert into stops values (${name}, 2200)`;
      await holder`select pg_advisory_lock(1)`;
      await using child = spawnWaybill([command], { env });
      const isStopped = async () =>
        (
          await sql`select from pg_locks where locktype = 'advisory' and objid = 1 and not granted
      and database = (select oid from pg_database where datname = current_database())`
        ).length > 0;
      await child.waitUntil(isStopped);
      await child.stop("SIGKILL");
      await sql`delete from stops`;
      await holder`select pg_advisory_unlock(1)`;
      const [step] = await sql`select done, finished_at from waybill_migration_steps where name = ${name}`;
      expect([step.done > 0, step.finished_at]).toEqual([true, null]);
    }
    holder.release();

    await using server = await serveWaybill(env);
    await until(async () => (await sql`select from waybill_migration_steps where finished_at is null`).length === 0);
    for (const { id: workspaceId, key } of [api, other]) {
      const own = stored.filter((row) => row.workspace_id === workspaceId).map((row) => row.id);
      expect(await allEventIds(workspaceClient(server.url, workspaceId, key))).toEqual(own);
    }
    await workspaceClient(server.url, api.id, api.key).post(`/v1/destinations/${id}/resume`);
    await receiver.waitUntil(() => receiver.accepted.length >= 45 * READINGS_A_FRAME);
    expect(new Set(receiver.accepted.map((event) => event.id)).size).toBe(45 * READINGS_A_FRAME);
  },
  SLOW_MS,
);

test(
  "without the master key or room on the disk, the old version keeps its database",
  async () => {
    await using old = await startOldInstallation();
    await old.api.publish();

    const { stderr } = await runWaybill(["migrate"], { env: { ...old.env, WAYBILL_MASTER_KEY: "ab".repeat(32) } });
    expect(stderr).toContain("WAYBILL_MASTER_KEY does not fit");
    const environment = { settings: { dataDir: "data" }, keyring: async () => {} };
    const refusal = await migrateTestDatabase(old.env.DATABASE_URL, {
      environment,
      steps: [preflight(async () => 1000)],
    }).catch((error) => error);
    expect(refusal.message).toMatch(/needs about \d+ MB free in data/);

    const { id } = await old.api.publish();
    expect((await old.api.get("/v1/events")).data[0].id).toBe(id);
  },
  SLOW_MS,
);
