import { expect, test } from "bun:test";
import { createRandom } from "../chaos/random.ts";
import { HOUR, MINUTE, startScene, withRetryAfter } from "../support/scene.ts";
import { until } from "../support/until.ts";

// Twelve destinations at default settings go through outages on a moved clock, and nobody helps them.
// `SIMULATION_SEED` picks another run.

const SEED = Number(process.env.SIMULATION_SEED ?? 1);
const OUTAGES_MS = [1000, 100_000, 20 * MINUTE, 10 * HOUR, 6 * 24 * HOUR];
const PRESETS = ["standard", "application", "siem"];
/** How many events each kind gets as an outage begins, and in each step of it. */
const KINDS = {
  quiet: { atStart: [1, 1], eachStep: [0, 0] },
  busy: { atStart: [5, 12], eachStep: [0, 2] },
  slow: { atStart: [1, 4], eachStep: [0, 1], answerMs: 40 },
  batched: { atStart: [20, 120], eachStep: [0, 10], settings: { batch: { max_events: 100 } } },
};
const FAULTS = ["dns", "throttled", 500, 502, 503, 504, 401, 404];
const TERMINAL_FAULTS = [401, 404];
const FAILURES_TO_OPEN = 5;
/** The share of events that their receiver never takes. */
const BAD_SHARE = 0.01;

async function addReceiver(scene, kind, preset) {
  const name = `${kind}-${preset}`;
  const state = { name, kind: KINDS[kind], random: createRandom(SEED, name), fault: null, sent: [], shutOut: 0 };
  async function respond({ events }) {
    // The delay is the receiver's behaviour, not a wait of the test's.
    if (state.kind.answerMs) await Bun.sleep(state.kind.answerMs);
    if (state.fault === "throttled") return withRetryAfter(429, "120");
    if (typeof state.fault === "number") return state.fault;
    return events.find(({ payload }) => payload.refusal)?.payload.refusal ?? 200;
  }
  const target = await scene.add({
    name,
    respond,
    url: ({ port }) => `http://${name}.test:${port}/`,
    event_types: [`${name}.*`],
    // These two undo the scene's own settings.
    limits: undefined,
    retry: { preset, timeout_seconds: undefined },
    ...state.kind.settings,
  });
  return Object.assign(state, target);
}

async function publish({ ws }, targets, when) {
  const events = targets.flatMap((target) =>
    Array.from({ length: target.random.between(...target.kind[when]) }, () => {
      const refusal = target.random.chance(BAD_SHARE) ? target.random.pick([400, 500]) : undefined;
      return { target, type: `${target.name}.happened`, payload: { refusal } };
    }),
  );
  if (events.length === 0) return;
  const { ids } = await ws.post("/v1/events", { events: events.map(({ type, payload }) => ({ type, payload })) });
  for (const [at, { target, payload }] of events.entries()) target.sent.push({ id: ids[at], ...payload });
}

/** The events that the receiver refused with a terminal status, in a request of their own. */
function refusedIds({ receiver }) {
  const refusals = receiver.requests.filter(({ status }) => TERMINAL_FAULTS.includes(status));
  return new Set(refusals.flatMap(({ events }) => (events.length === 1 ? events[0].id : [])));
}

/** The good events that have neither arrived nor failed for good on a terminal status of their own. */
async function owedTo(target) {
  const arrived = new Set(target.receiver.accepted.map(({ id }) => id));
  const missing = target.sent.filter(({ id, refusal }) => !refusal && !arrived.has(id));
  const refused = refusedIds(target);
  if (!missing.some(({ id }) => refused.has(id))) return missing;
  const { data } = await target.failures();
  const final = data.filter(
    ({ event_id, terminal_reason }) => terminal_reason === "permanent" && refused.has(event_id),
  );
  return missing.filter(({ id }) => !final.some(({ event_id }) => event_id === id));
}

test(`every acknowledged event arrives through outages of a second to six days (seed ${SEED})`, async () => {
  const random = createRandom(SEED, "outages");
  const targets = [];
  const resolve = async (host) =>
    targets.find(({ name }) => host === `${name}.test`).fault === "dns" ? [] : ["127.0.0.1"];
  await using scene = await startScene({ resolve, workspaceLimits: { rate_per_second: undefined } });
  for (const kind of Object.keys(KINDS)) {
    for (const preset of PRESETS) {
      const target = await addReceiver(scene, kind, preset);
      target.failures = () => scene.ws.get(`/v1/deliveries?destination_id=${target.id}&status=failed&limit=1000`);
      targets.push(target);
    }
  }

  /** Lets the dispatcher send what is due, and then moves the clock. */
  async function pass(ms) {
    await scene.dispatcherHasLooked();
    await until(async () => (await scene.ws.get("/v1/deliveries?status=delivering&limit=1")).data.length === 0);
    await scene.wb.advanceClock(ms);
  }

  async function expectRecovery() {
    const owed = async () => {
      const counts = await Promise.all(targets.map(async (target) => [target.name, (await owedTo(target)).length]));
      return Object.fromEntries(counts.filter(([, count]) => count > 0));
    };
    // The clock moves slowly while events arrive, and ever faster while none does.
    const requests = () => targets.reduce((sum, { receiver }) => sum + receiver.accepted.length, 0);
    let idleMs = 0;
    while (idleMs < 6 * HOUR && Object.keys(await owed()).length > 0) {
      const before = requests();
      const stepMs = Math.min(1000 + idleMs, 5 * MINUTE);
      await pass(stepMs);
      idleMs = requests() > before ? 0 : idleMs + stepMs;
    }
    expect(await owed()).toEqual({});
  }

  let relapsed = false;
  for (const outageMs of random.shuffled(OUTAGES_MS)) {
    for (const target of targets) {
      target.fault = target.random.pick(FAULTS);
      if (TERMINAL_FAULTS.includes(target.fault)) target.shutOut += 1;
    }
    await publish(scene, targets, "atStart");
    for (let elapsed = 0; elapsed < outageMs; ) {
      // Short steps at first, while attempts are being spent, and long ones later.
      const stepMs = Math.min(outageMs - elapsed, random.between(2000, 10_000) + elapsed);
      await pass(stepMs);
      elapsed += stepMs;
      await publish(scene, targets, "eachStep");
    }
    for (const target of targets) target.fault = null;
    // Sometimes the next outage begins before the backlog of this one has drained.
    relapsed = !relapsed && random.chance(0.4);
    if (relapsed) await pass(5 * MINUTE).then(scene.dispatcherHasLooked);
    else await expectRecovery();
  }
  await expectRecovery();

  for (const target of targets) {
    const arrived = new Set(target.receiver.accepted.map(({ id }) => id));
    const lost = target.sent.filter(({ id, refusal }) => !refusal && !arrived.has(id));
    expect(arrived.size).toBeGreaterThan(0);
    expect(lost.length).toBeLessThanOrEqual(target.shutOut * FAILURES_TO_OPEN);
  }
}, 300_000);
