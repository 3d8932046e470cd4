import { expect, test } from "bun:test";
import { startWaybill } from "../support/waybill.ts";
import { signedIn } from "./visitor.ts";

/** Nothing is sent: these servers run no worker. */
const RECEIVER = { url: "http://127.0.0.1:9/hook" };
const NO_WORKER = { env: { WAYBILL_ROLES: "web" } };
const RULE = { key: "temperature", operator: ">", value: 8 };

const fleet = (count, seconds) =>
  ["name,expected_interval_seconds", ...Array.from({ length: count }, (_, n) => `sensor-${n},${seconds}`)].join("\n");
const raiseLink = (page) =>
  page
    .all("a.button")
    .find((link) => link.textContent === "Raise limits")
    ?.getAttribute("href");

async function openScene(waybill, limits = {}) {
  const ws = await waybill.createWorkspace({ limits });
  const profile_id = await ws.createProfile();
  const archive = await ws.createDestination(RECEIVER, { name: "archive" });
  const alarms = await ws.createDestination(RECEIVER, {
    name: "alarms",
    event_types: ["telemetry.*", "order.*"],
    rule: RULE,
  });
  await ws.createDestination(RECEIVER, { name: "pager", event_types: ["waybill.alert.*", "device.offline"] });
  const upload = async (path, csv) =>
    (await ws.call("POST", `/v1/devices/${path}?profile_id=${profile_id}`, csv, { "content-type": "text/csv" })).body;
  return { ws, profile_id, archive, alarms, upload };
}

test("an import's preview and result say which destination can't keep up, for how long, and who would suffer", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, archive, alarms, upload } = await openScene(waybill);
  const { warnings } = await upload("import/preview", fleet(5000, 60));
  expect(warnings).toEqual([
    {
      code: "falling_behind",
      destination_id: archive.id,
      destination_name: "archive",
      message:
        'With these devices, 83.33 readings a second are expected, and the limits let 10 leave for "archive". ' +
        'At this rate, what it wants is refused in 19 hours. "alarms" would miss refused events too.',
      growth_per_second: 73.33,
      seconds_left: Math.floor(5_050_000 / (5000 / 60 - 10)),
      affected_destinations: [{ id: alarms.id, name: "alarms" }],
      suggested_limits: { concurrency: 7, rate_per_second: 125 },
    },
  ]);

  // The devices that are there already count.
  expect((await upload("import", fleet(10, 1))).warnings).toEqual([]);
  expect((await upload("import", fleet(2, 1))).warnings).toMatchObject([{ growth_per_second: 2 }]);
  await ws.patch(`/v1/destinations/${archive.id}`, { batch: { max_events: 10 } });
  expect((await upload("import/preview", fleet(2, 1))).warnings).toEqual([]);
});

test("an import's CSV answer names in a header the destinations that can't keep up", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, profile_id, archive } = await openScene(waybill);
  const path = `/v1/devices/import?profile_id=${profile_id}&format=csv`;
  const warned = async (csv) =>
    (await ws.call("POST", path, csv, { "content-type": "text/csv" })).headers.get("waybill-falling-behind");
  expect([await warned(fleet(10, 1)), await warned(fleet(2, 1))]).toEqual([null, archive.id]);
});

test("an import warns when the destinations are each within the workspace's rate, but not together", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, upload } = await openScene(waybill, { rate_per_second: 10 });
  expect((await upload("import/preview", fleet(8, 1))).warnings).toEqual([]);
  await ws.createDestination(RECEIVER);
  const { warnings } = await upload("import/preview", fleet(8, 1));
  expect(warnings.map(({ growth_per_second }) => growth_per_second)).toEqual([3, 3]);
});

test("the import page's button raises the limits, and for the operator the workspace's too", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, profile_id, upload } = await openScene(waybill);
  const operator = await signedIn(waybill, ws, "owner", { operator: true });
  const file = new File([fleet(300, 1)], "fleet.csv");
  const preview = await operator.submit("/devices/import", { profile_id, file, step: "preview" });
  const result = await operator.submit("/devices/import", { profile_id, file, step: "import" });
  for (const page of [preview, result]) expect(page.text()).toContain("is refused in 4 hours");

  const admin = await signedIn(waybill, ws, "admin");
  expect((await admin.get(raiseLink(result))).text()).toContain("Ask the operator");
  await admin.submit(raiseLink(result), { "shared.rate_per_second": "999" });
  expect((await ws.get("/v1/workspace")).limits.rate_per_second).toBe(200);
  expect((await upload("import/preview", fleet(1, 60))).warnings).toHaveLength(1);

  expect((await operator.submit(raiseLink(result), { "shared.concurrency": "0" })).status).toBe(400);
  await operator.submit(raiseLink(result));
  expect((await ws.get("/v1/workspace")).limits).toMatchObject({ rate_per_second: 650, concurrency: 31 });
  expect((await upload("import/preview", fleet(1, 60))).warnings).toEqual([]);
});

test("the overview warns of a growing backlog, and its button ends the warning", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, archive, alarms } = await openScene(waybill);
  const warnings = async () => (await ws.get("/v1/overview")).attention.filter(({ code }) => code === "falling_behind");
  const publish = (count) => ws.post("/v1/events", { events: Array(count).fill({ type: "order.paid", payload: {} }) });
  await publish(600);
  expect(await warnings()).toEqual([]);
  // Ten minutes at 20 a second, none of which leave. The burst before them is forgotten.
  for (let step = 0; step < 60; step++) {
    await waybill.advanceClock(10_000);
    await publish(200);
  }
  const [warning] = await warnings();
  expect(warning).toMatchObject({
    destination_id: archive.id,
    action: "raise_limits",
    affected_destinations: [{ id: alarms.id }],
    text: expect.stringContaining('"alarms" would miss'),
  });
  expect(warning.growth_per_second).toBeWithin(15, 25);
  expect(await ws.get(`/v1/destinations/${archive.id}/health`)).toMatchObject({
    behind: true,
    falling_behind: { affected_destinations: [{ id: alarms.id }] },
  });

  expect(raiseLink(await (await signedIn(waybill, ws, "viewer")).get("/"))).toBeUndefined();
  const admin = await signedIn(waybill, ws, "admin");
  const overview = await admin.get("/");
  expect(overview.texts("#attention .lead")).toEqual([
    expect.stringContaining("No worker"),
    "archive · Falling behind",
  ]);
  await admin.submit(raiseLink(overview));
  expect((await ws.get(`/v1/destinations/${archive.id}`)).limits.rate_per_second).toBeGreaterThan(25);
  expect((await ws.get("/v1/audit?action=destination.updated")).data).toHaveLength(1);
  expect(await warnings()).toEqual([]);
});

test("a stale form or link does not lower limits that someone has raised meanwhile", async () => {
  await using waybill = await startWaybill(NO_WORKER);
  const { ws, archive } = await openScene(waybill);
  const operator = await signedIn(waybill, ws, "owner", { operator: true });
  const path = `/v1/destinations/${archive.id}`;
  const link = `/destinations/${archive.id}/raise-limits?rate_per_second=450&concurrency=1`;
  const [first, second] = [await operator.get(link), await operator.get(link)];
  await ws.patch(path, { limits: { rate_per_second: 900, concurrency: 5 } });
  await operator.submit(link, { "shared.rate_per_second": "5000" });
  expect((await ws.get(path)).limits).toEqual({ rate_per_second: 900, concurrency: 5 });

  const refused = await first.submit();
  expect(refused.status).toBe(409);
  for (const value of [900, 5000]) expect(refused.text()).toContain(`changed to “${value}”`);
  await second.submit({ "limits.rate_per_second": "900", "shared.rate_per_second": "200" });
  expect((await ws.get(path)).limits).toEqual({ rate_per_second: 900, concurrency: 5 });
  expect((await ws.get("/v1/workspace")).limits.rate_per_second).toBe(5000);

  await refused.submit();
  expect((await ws.get(path)).limits).toEqual({ rate_per_second: 450, concurrency: 5 });
});
