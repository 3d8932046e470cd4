import { ROOMY, withRecovery } from "../recovery/scene.ts";
import { deliveriesOf, everyPage } from "../support/history.ts";
import { DEFINITION } from "../support/numbered.ts";
import { startReceiver } from "../support/receiver.ts";
import { AT_ONCE, HOUR, POLLED } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";
import { startWaybill } from "../support/waybill.ts";
import { createModel } from "./model.ts";

const ruleOf = (least) => (least === null ? null : { key: "temperature", operator: ">=", value: least });
export const keyOf = ({ event_id, destination_id }) => `${event_id} ${destination_id}`;

/** Some first attempts fail for good, and some once. Batches are always accepted. */
function statusFor({ event, destination, requests }) {
  if (destination.isBatched || requests.length > 0) return 200;
  return event.number % 11 === 0 ? 404 : event.number % 7 === 0 ? 500 : 200;
}

/** Two servers on one database, and steps that each change them and the model alike. `faults` are wrong requests. */
export async function startRun(random) {
  const resources = new AsyncDisposableStack();
  const first = resources.use(await startWaybill({ env: POLLED }));
  const servers = [first, resources.use(await startWaybill({ env: POLLED, database: first.database }))];
  const receiver = resources.use(startReceiver({ respond }));
  const workspace = await first.createWorkspace({ limits: ROOMY });
  const clients = servers.map((server) => withRecovery(server.workspace(workspace)));
  const sockets = await Promise.all(servers.map((server) => server.udp()));
  const api = () => random.pick(clients);
  const profile_id = await workspace.createProfile(DEFINITION);
  const devices = await Array.fromAsync(["north", "south"], async (name) => {
    const { id, credential } = await workspace.createDevice({ name, profile_id });
    return { id, name, frame: framesOf(credential, DEFINITION), sequence: 0 };
  });
  const model = createModel();
  const faults = [];
  const open = () => model.destinations.filter(({ removed }) => !removed);
  let numbers = 0;
  let modelUpdated = Promise.resolve();

  /** A request can arrive before the answer to its cause, so the receiver waits until the model has heard that. */
  function updatingModel(work) {
    modelUpdated = work();
    return modelUpdated;
  }

  function judge(delivery, { headers, body }, member) {
    const earlier = delivery.requests.at(-1);
    const isSingle = !delivery.destination.isBatched;
    const { device_name, number } = delivery.event;
    const problems = {
      "it is not pending": delivery.status !== "pending",
      "wrong attempt": isSingle && Number(headers["x-struct-attempt"]) !== delivery.requests.length + 1,
      "wrong format": "specversion" in member !== (delivery.format === "cloudevents"),
      "wrong payload": !JSON.stringify(member).includes(`"number":${number}}`),
      "wrong device name": device_name && delivery.format === "json" && member.device_name !== device_name,
      "other bytes within a cycle": isSingle && earlier?.cycle === delivery.cycle && earlier.body !== body,
    };
    for (const [problem, holds] of Object.entries(problems)) if (holds) faults.push(`${problem}: ${body}`);
  }

  async function respond(request) {
    await modelUpdated;
    const destination = model.destinations.find(({ name }) => request.path.endsWith(`/${name}`));
    let status = 200;
    for (const member of request.events) {
      const delivery = model.deliveries.find((each) => each.destination === destination && each.event.id === member.id);
      if (!delivery) {
        faults.push(`not routed to ${destination.name}: ${request.body}`);
        continue;
      }
      judge(delivery, request, member);
      status = statusFor(delivery);
      model.answered(delivery, status, request.body);
    }
    await destination.beforeAnswer?.();
    return status;
  }

  const waitingFor = (destination) => model.found({ destination_id: destination.id, status: "pending" });

  async function settle() {
    await until(() => faults.length > 0 || open().every((each) => each.paused || waitingFor(each).length === 0));
    await until(async () => (await clients[0].search({ status: "delivering" })).length === 0);
  }

  async function setPaused(destination, paused) {
    await clients[0].post(`/v1/destinations/${destination.id}/${paused ? "pause" : "resume"}`);
    destination.paused = paused;
  }

  async function recover(action, among = model.deliveries) {
    await settle();
    const eligible = among.filter((each) => model.allows(action, each));
    const chosen = random.shuffled(eligible).slice(0, random.between(1, 8));
    if (chosen.length === 0) return;
    const ids = new Map((await deliveriesOf(workspace)).map((summary) => [keyOf(summary), summary.id]));
    await updatingModel(async () => {
      const { status, text } = await api().recover(
        action,
        chosen.map((each) => ids.get(keyOf(model.summaryOf(each)))),
      );
      if (status >= 300) throw new Error(`${action}: ${text}`);
      for (const delivery of chosen) model.recover(action, delivery);
    });
  }

  async function jump(ms) {
    await settle();
    await first.stepClock(ms);
    await first.clockWatched();
  }

  const newValues = (most) =>
    Array.from({ length: random.between(1, most) }, () => ({ temperature: random.between(0, 40), number: ++numbers }));
  const anyLeast = () => random.pick([null, null, 10, 30]);

  const steps = {
    publish: () =>
      updatingModel(async () => {
        const fields = { type: random.pick(["order.paid", "order.sent"]), correlation_id: random.pick(["a", "b"]) };
        const values = newValues(random.pick([2, 40]));
        const { ids } = await api().post("/v1/events", { events: values.map((payload) => ({ ...fields, payload })) });
        for (const [index, id] of ids.entries())
          model.accept({ id, ...fields, ...values[index], protocol: "http", device_id: null });
      }),
    read: () =>
      updatingModel(async () => {
        const device = random.pick(devices);
        const values = newValues(6);
        await random.pick(sockets).confirm(device.frame(device.sequence++, values));
        const stored = await everyPage(api(), `/v1/devices/${device.id}/readings`);
        const ids = values.map(({ number }) => stored.find((reading) => reading.values.number === number).event_id);
        const fields = {
          type: "telemetry.received",
          protocol: "secure-v2",
          device_id: device.id,
          device_name: device.name,
        };
        for (const [index, id] of ids.entries())
          model.accept({ id, ...fields, ...values[index], correlation_id: ids[0] });
      }),
    async rename() {
      const device = random.pick(devices);
      device.name = `"é" ${++numbers}`;
      await api().patch(`/v1/devices/${device.id}`, { name: device.name });
    },
    async changeRule() {
      const destination = Object.assign(random.pick(open()), { least: anyLeast(), record_skipped: random.chance(0.8) });
      const { least, record_skipped } = destination;
      await api().patch(`/v1/destinations/${destination.id}`, { rule: ruleOf(least), record_skipped });
    },
    async changeFormat() {
      const destination = random.pick(open());
      destination.format = destination.format === "json" ? "cloudevents" : "json";
      await api().patch(`/v1/destinations/${destination.id}`, { format: destination.format });
    },
    pauseOrResume: (destination = random.pick(open())) => setPaused(destination, !destination.paused),
    /** Stops a lane partway through a backlog that it has read ahead, and cancels some of the rest. */
    async cancelAhead() {
      const destination = random.pick(open());
      await setPaused(destination, true);
      while (waitingFor(destination).length < 12) await steps.publish();
      await settle();
      let pausing = null;
      destination.beforeAnswer = () => (pausing ??= setPaused(destination, true));
      await clients[1].post(`/v1/destinations/${destination.id}/resume`);
      await until(() => pausing?.then(() => true));
      destination.beforeAnswer = null;
      await recover("cancel", model.found({ destination_id: destination.id }));
      await setPaused(destination, random.chance(0.3));
    },
    retry: () => recover("retry"),
    replay: () => recover("replay"),
    async add() {
      const name = `to-${model.destinations.length}`;
      const destination = {
        name,
        least: anyLeast(),
        record_skipped: true,
        format: "json",
        isBatched: random.chance(0.4),
      };
      const { id } = await api().post("/v1/destinations", {
        name,
        url: `${receiver.url}/${name}`,
        event_types: ["order.*", "telemetry.*"],
        rule: ruleOf(destination.least),
        batch: { max_events: destination.isBatched ? 4 : 1 },
        retry: { ...AT_ONCE, timeout_seconds: 30 },
        limits: { ...ROOMY, concurrency: 2 },
        breaker: { failures: 10_000 },
      });
      model.destinations.push({ ...destination, id });
    },
    /** The new destination takes the removed one's lane number. */
    async replace() {
      await settle();
      const destination = random.pick(open());
      await api().delete(`/v1/destinations/${destination.id}`);
      model.remove(destination);
      await until(
        async () => (await clients[0].search({ destination_id: destination.id, status: "pending" })).length === 0,
      );
      await steps.add();
    },
    /** Events from the future are followed by a new era, which overlaps theirs in time. */
    async jumpAndCorrect() {
      await jump(HOUR);
      await steps.publish();
      await steps.read();
      await jump(-HOUR);
    },
  };

  async function resumeAll() {
    for (const destination of open()) await setPaused(destination, false);
  }

  return {
    model,
    steps,
    faults,
    api,
    settle,
    resumeAll,
    sql: first.sql,
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}
