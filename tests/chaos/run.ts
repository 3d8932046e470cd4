import postgres from "postgres";
import { startEmbeddedPostgres } from "../../src/db/embedded/server.ts";
import { addCells, inEachCell, parseLayout, UNITED, uniteCells } from "../support/cells.ts";
import { citusCluster } from "../support/citus.ts";
import { createTestDatabase, migrateTestDatabase } from "../support/database.ts";
import { startMailServer } from "../support/mail-server.ts";
import { checkAlarms } from "./alarms.ts";
import { FINAL_CHECKS, INVARIANTS, ONCE_DRAINED, runChecks } from "./checks.ts";
import { startAdmin, startGovernor, startPublisher } from "./clients.ts";
import { createClock } from "./clock.ts";
import { startSettings } from "./device-settings.ts";
import { startDevices } from "./devices.ts";
import { createDisk } from "./disk.ts";
import { keepEvidence } from "./evidence.ts";
import { inflict, planRounds } from "./faults.ts";
import { checkLatest } from "./latest.ts";
import { copyOfProduct } from "./mutants.ts";
import { startNode } from "./nodes.ts";
import { startQuota } from "./quota.ts";
import { createRandom } from "./random.ts";
import { startReceivers } from "./receivers.ts";
import { createSent, uploadRecords } from "./records.ts";
import { awaitQuiet, awaitRecovery, patienceAfter, withSilencesApart } from "./recovery.ts";
import { startSinks } from "./sinks.ts";
import { startTagging } from "./tags.ts";
import { createTenants } from "./tenants.ts";

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

async function startDatabase(cells, disk) {
  const layout = parseLayout(cells);
  if (layout.citus) {
    // Its nodes are on no disk that can be filled.
    disk.fill = null;
    const { url, drop } = await createTestDatabase(cells);
    return { citus: await citusCluster(), cluster: { url, stop: drop } };
  }
  const cluster = await startEmbeddedPostgres(disk.folder);
  if (layout.total > 1) await migrateTestDatabase(cluster.url).then(() => addCells(cluster.url, layout.total));
  return { citus: null, cluster };
}

async function buildWorld({
  seed,
  cells = "plain:1",
  readingsASecond,
  readingsAFault = Infinity,
  mutant,
  devicesBehindMs,
}) {
  const disk = createDisk();
  if (!disk.fill) console.log('The fault "full disk" is skipped: this user may not mount a tmpfs.');
  const { citus, cluster } = await startDatabase(cells, disk);
  const databaseUrl = cluster.url;
  /** What went wrong, by the name of the check that found it. */
  const violations = new Map();
  function violate(check, what) {
    if (!violations.has(check)) violations.set(check, []);
    if (violations.get(check).push(what) === 1 && !mutant) console.log(`VIOLATED ${check}: ${what.slice(0, 300)}`);
  }
  const random = createRandom(seed, "traffic");
  const receivers = await startReceivers(random, violate);
  const root = copyOfProduct(mutant);
  const smtp = await startMailServer();
  const settings = { WAYBILL_SMTP_URL: smtp.url(), WAYBILL_PUBLIC_URL: "https://waybill.example.com" };
  const nodes = await Promise.all(
    ["a", "b", "c"].map((name) => startNode(name, { databaseUrl, root, violate, settings })),
  );
  // The checks join whole tables, on keys that the planner takes to be far rarer than they are.
  const connection = { work_mem: "512MB", enable_nestloop: "off", jit: "off", ...UNITED };
  const sql = postgres(databaseUrl, { max: 3, onnotice() {}, backoff: () => 0.1, connection });
  await uniteCells(sql);
  const tenants = await createTenants(nodes[0].server.url, receivers.origin, { readingsASecond, roomy: mutant?.roomy });
  const sinks = await startSinks(
    nodes[0].server.url,
    tenants.find(({ name }) => name === "mixed"),
    smtp,
  );
  const sent = createSent(random);
  // A defect is left to do its harm, until the harness's own records show it.
  const isOver = () => ["recovered", "nothing stuck"].some((check) => violations.has(check));
  return {
    seed,
    disk,
    cluster,
    citus,
    clock: createClock(sql),
    devicesBehindMs,
    timeline: [],
    readingsAFault,
    readingsDue: readingsAFault,
    series: new Set(),
    databaseUrl,
    root,
    sql,
    isOver,
    violations,
    violate,
    random,
    receivers,
    sinks,
    nodes,
    tenants,
    sent,
    cancelled: [],
  };
}

export async function runRounds(world, rounds, isEnough) {
  let faults = 0;
  let slowestMs = 0;
  const firstMs = Date.now();
  await awaitRecovery(world, world.nodes, "at the start");
  for (const round of withSilencesApart(rounds)) {
    const names = round.map(({ kind, node }) => (node ? `${kind} ${node.name}` : kind)).join(", ");
    const startMs = Date.now();
    world.readingsDue = (faults + round.length) * world.readingsAFault;
    await Promise.all(round.map((fault) => inflict(world, fault)));
    const lastedMs = Date.now() - startMs;
    const { ms: recoveryMs, last } = await awaitRecovery(world, world.nodes, `after ${names}`, patienceAfter(round));
    await runChecks(world, INVARIANTS, (query) => inEachCell(world.sql, query));
    faults += round.length;
    slowestMs = Math.max(slowestMs, recoveryMs);
    const readings = world.sent.acknowledgedReadings();
    const line = `${faults} faults, ${readings} readings: ${names}; lasted ${seconds(lastedMs)}, recovered in ${seconds(recoveryMs)}, ${last} last`;
    world.timeline.push(`${new Date(startMs).toISOString()} ${line}`);
    console.log(`[${seconds(Date.now() - firstMs)}] ${line}`);
    if (world.isOver() || isEnough(faults, readings)) break;
  }
  console.log(`The slowest recovery took ${seconds(slowestMs)}.`);
}

async function summarise({ sql, sent, receivers, disk, series }) {
  const counts = async (query) => (await sql.unsafe(query)).map(({ what, count }) => `${count} ${what}`).join(", ");
  const readings = sent.acknowledgedReadings();
  const published = sent.all.filter((record) => record.acknowledged).length - readings;
  console.log(`Acknowledged: ${readings} readings, ${published} published events.`);
  console.log(`Requests seen: ${receivers.requests.length}. Series caught in flight: ${series.size}.`);
  const ending = "coalesce(terminal_reason, status)";
  console.log(`Deliveries: ${await counts(`select ${ending} as what, count(*) from chaos.deliveries group by 1`)}.`);
  const outcome = "coalesce(error_category, outcome)";
  console.log(
    `Followed attempts: ${await counts(`select ${outcome} as what, count(*) from chaos.attempts group by 1`)}.`,
  );
  console.log(`Writes that met a full disk: ${disk.refusedWrites()}.`);
  console.log(`Actions: ${await counts("select action as what, count(*) from actions group by 1")}.`);
}

async function runAndCheck(world, kinds, isEnough) {
  const { tenants, nodes, random } = world;
  using devices = await startDevices(world, random);
  world.devices = devices;
  for (const sink of world.sinks) await sink.begin(world);
  const mixed = tenants.find(({ name }) => name === "mixed");
  const settings = await startSettings(world, random, mixed, devices);
  const tagging = startTagging(
    world,
    random,
    tenants.find(({ spareDevices }) => spareDevices),
  );
  const limited = tenants.filter(({ meetsQuota }) => meetsQuota);
  const managed = tenants.filter((tenant) => tenant.eventsASecond);
  const stoppers = [
    startGovernor(world),
    tagging.stop,
    ...(await Array.fromAsync(limited, (tenant) => startQuota(world, random, tenant))),
    ...managed.map((tenant) => startPublisher(world, random, tenant)),
    ...[...managed, tenants[0]].map((tenant) => startAdmin(world, random, tenant)),
  ];

  await runRounds(world, planRounds(world, createRandom(world.seed, "plan"), kinds), isEnough);
  const endingMs = Date.now();
  await settings.settle();
  console.log(`Settings settled in ${seconds(Date.now() - endingMs)}.`);
  devices.stopMaking();
  await Promise.all(stoppers.map((stop) => stop()));
  await awaitQuiet(world);
  if (!world.isOver()) await checkLatest(world);
  // A run that ended early has left deliveries that would still have gone.
  const wasWaitedOut = !world.isOver() || world.violations.has("nothing stuck");
  await Promise.all(nodes.map((node) => node.end("SIGTERM")));
  console.log(`Drained and stopped in ${seconds(Date.now() - endingMs)}.`);

  const checkingMs = Date.now();
  if (world.citus) await uniteCells(world.sql, "copies");
  await settings.check();
  await checkAlarms(world);
  await uploadRecords(world);
  await tagging.upload();
  console.log(`Gathered the records in ${seconds(Date.now() - checkingMs)}.`);
  await runChecks(world, FINAL_CHECKS);
  if (wasWaitedOut) await runChecks(world, ONCE_DRAINED);
  console.log(`Checked in ${seconds(Date.now() - checkingMs)}.`);
  await summarise(world);
}

export const BROKE_OFF = "the run broke off, so the other checks were not made";

/** Runs traffic through faults until `isEnough`, `kinds` end or nothing works. Gives the violations by check. */
export async function runChaos({ kinds, isEnough = () => false, scenario = runAndCheck, ...options }) {
  const world = await buildWorld(options);
  await scenario(world, kinds, isEnough).catch((error) => world.violate(BROKE_OFF, error.stack));
  await Promise.all(world.nodes.map((node) => node.end("SIGKILL")));
  await world.sql.end({ timeout: 0 });
  await world.cluster.stop();
  if (world.violations.size > 0 && !options.mutant) keepEvidence(world);
  return world.violations;
}
