import { afterAll, beforeAll, expect, test } from "bun:test";
import { systemActor } from "../../src/accounts/actor.ts";
import { auditChoices, listAudit } from "../../src/accounts/audit-search.ts";
import { openApp } from "../../src/app.ts";
import { workspaceOverview } from "../../src/diagnostics/overview.ts";
import { listAlarms } from "../../src/fleet/alarms/alarms.ts";
import { listDevices } from "../../src/fleet/device-search.ts";
import { DATA_STEPS } from "../../src/maintenance/upgrade/steps.ts";
import { DAY_MS } from "../../src/platform/time.ts";
import { readsAtStop, withoutAutovacuum } from "../support/table-reads.ts";
import { startWaybill } from "../support/waybill.ts";

const ROWS = 3000;
const FEW = 100;
const limit = 50;
const RARE_ID = "00000000-0000-4000-8000-000000000001";

let wb = null;
let actor = null;
let alarmed = null;

/** In each table, the one row that a filter wants comes last in the list's order. */
beforeAll(async () => {
  wb = await startWaybill();
  const ws = await wb.createWorkspace();
  const profileId = await ws.createProfile();
  actor = systemActor(ws.id);
  alarmed = await wb.createWorkspace();
  await wb.stop();
  await withoutAutovacuum(wb);
  const numbers = `generate_series(1, ${ROWS}) as n, lateral (select lpad(to_hex(n), 32, '0')::uuid as id) as made`;
  const rarely = (value, otherwise) => `case n when 1 then ${value} else ${otherwise} end`;
  await wb.sql.unsafe(`
    insert into devices (workspace_id, id, profile_id, name, expected_interval_seconds, enabled, offline, bootstrap_refused_ms)
    select '${ws.id}', id, '${profileId}', 'unit ' || ${ROWS} - n, 60, n <> 1, n = 2, case n when 3 then 1 end from ${numbers};
    insert into refusals (workspace_id, device_id, reason, wire_id, sequence, slot, frame_bytes, refused_ms)
    select '${ws.id}', id, 'unknown_slot', 1, 1, 9, 40, 1 from ${numbers} where n = 4;

    insert into audit (workspace_id, id, action, actor_kind, actor_id, actor_label, target_type, target_id, details)
    select '${ws.id}', id, ${rarely("'sweep.started'", "'device.updated'")}, 'user', ${rarely(`'${RARE_ID}'::uuid`, "id")},
      ${rarely("'Änne'", "'bob'")}, 'device', id, '{}' from ${numbers};

    insert into alarms (workspace_id, id, rule_id, rule_name, severity, device_id, reason, late, version, started_ms, raised_ms, notified_ms)
    select '${ws.id}', id, ${rarely(`'${RARE_ID}'::uuid`, `'${profileId}'`)}, 'rule ' || n, 1, id, 'condition', false, 1, 1, 1, 1
    from ${numbers};
    insert into alarms (workspace_id, id, rule_id, rule_name, severity, device_id, reason, late, version,
      started_ms, raised_ms, ended_ms, cleared_ms, notified_ms)
    select '${alarmed.id}', rpad(lpad(to_hex(day * ${DAY_MS}::bigint), 12, '0'), 32, '0')::uuid, '${profileId}', day, 1,
      '${RARE_ID}', 'condition', false, 1, (case day when 2000 then 999 else day end) * ${DAY_MS}::bigint, day * ${DAY_MS}::bigint, ms, ms, 1
    from generate_series(1, ${ROWS}) as day,
      lateral (select (case day when 10 then null when 20 then 1000 when 30 then 900 else day end) * ${DAY_MS}::bigint as ms) as ended;
    analyze devices, refusals, audit, alarms`);
});
afterAll(() => wb.dispose());

/** Runs `read` with no server, whose jobs would read the table too. */
async function readingFew(table, read) {
  const [before] = await readsAtStop(wb, [table]);
  const app = await openApp(wb.app.settings, { steps: DATA_STEPS, attach: true });
  const result = await read(app);
  const [after] = await readsAtStop({ sql: wb.sql, stop: app.close }, [table]);
  expect(after.rows - before.rows).toBeGreaterThan(0);
  expect(after.rows - before.rows).toBeLessThan(FEW);
  return result;
}

test("disabled, offline and refused devices are listed without reading the others", async () => {
  const names = await readingFew("devices", (app) =>
    Array.fromAsync(["disabled", "offline", "refused"], async (state) =>
      (await listDevices(app, actor, { state, limit })).data.map(({ name }) => name),
    ),
  );
  expect(names).toEqual([["unit 2999"], ["unit 2998"], ["unit 2996", "unit 2997"]]);
});

test("the overview counts offline and refused devices without reading the others", async () => {
  const { attention } = await readingFew("devices", (app) => workspaceOverview(app, actor));
  expect(JSON.stringify(attention)).toMatch(/2 devices are being refused.*1 device has been silent/);
});

test("each audit filter finds a rare entry without reading the others", async () => {
  const filters = [
    { action: "sweep.started" },
    { action: "sweep.*" },
    { actor: "äNNE" },
    { actor: RARE_ID },
    { actor_id: RARE_ID },
    { target_id: "00000001" },
  ];
  const actions = await readingFew("audit", (app) =>
    Array.fromAsync(filters, async (filter) =>
      (await listAudit(app, actor, { ...filter, limit })).data.map(({ action }) => action),
    ),
  );
  expect(actions).toEqual(filters.map(() => ["sweep.started"]));
});

test("the audit page's choices take one entry for each", async () => {
  const { actions, actors } = await readingFew("audit", (app) => auditChoices(app, actor));
  expect(actions).toEqual(
    await wb.sql`select distinct action from audit order by 1`.then((all) => all.map((row) => row.action)),
  );
  expect(actors.slice(0, 2)).toEqual(["Änne", "bob"]);
});

test("a quiet rule's alarms are listed without reading the others", async () => {
  const { data } = await readingFew("alarms", (app) => listAlarms(app, actor, { rule_id: RARE_ID, limit }));
  expect(data.map(({ rule_name }) => rule_name)).toEqual(["rule 1"]);
});

test("an old period's alarms are listed without reading the others, long and late ones among them", async () => {
  const period = { from: new Date(1000 * DAY_MS), to: new Date(1002 * DAY_MS) };
  const pages = await readingFew("alarms", async (app) => {
    const list = (cursor) => listAlarms(app, systemActor(alarmed.id), { ...period, cursor, limit: 3 });
    const { data } = await list();
    return [data, (await list(data.at(-1).id)).data];
  });
  expect(pages.map((page) => page.map(({ rule_name }) => Number(rule_name)))).toEqual([
    [2000, 1001, 1000],
    [20, 10],
  ]);
});
