import { ROOMY, UNGUARDED, withRecovery } from "../recovery/scene.ts";
import { deliveriesOf } from "../support/history.ts";
import { startReceiver } from "../support/receiver.ts";
import { AT_ONCE } from "../support/scene.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";

const ROUNDS = 59;
const RARE = 20;
const ABSENT_ID = "00000000-0000-4000-8000-000000000000";
const [FAILING, SKIPPED] = [60, -5];

const temperatureAt = (n) => ({ temperature: n % 25 === 0 ? FAILING : n % 20 === 1 ? SKIPPED : 4 });

/**
 * Fills a new workspace with 12,000 deliveries, one an event. Most are delivered, some failed or were skipped, the newest
 * 200 wait, and the oldest few are rare in every way. Gives a common, a rare and an absent value of each filter.
 */
export async function makeHistory(waybill) {
  await using receiver = startReceiver({
    respond: ({ json }) => (json.payload?.temperature === FAILING ? 500 : 200),
  });
  const workspace = withRecovery(await waybill.createWorkspace({ limits: ROOMY }));
  const add = async (fields) => (await workspace.createDestination(receiver, { ...UNGUARDED, ...fields })).id;
  const drained = () =>
    until(async () => (await workspace.get("/v1/overview/destinations")).data.every(({ backlog }) => !backlog));
  const udp = await waybill.udp();
  const rareDevice = await workspace.createDevice();
  const devices = await Array.fromAsync({ length: 7 }, () => workspace.createDevice());

  const unresolved = { url: "https://unresolved.example/", retry: { ...AT_ONCE, max_attempts: 4 } };
  const rare = await add({ ...unresolved, event_types: ["order.refunded", "telemetry.*"] });
  await udp.confirm(framesOf(rareDevice.credential)(0, Array(RARE / 2).fill({ temperature: 4 })));
  await workspace.post(`/v1/destinations/${rare}/test`, {});
  await drained();
  await workspace.post(`/v1/destinations/${rare}/pause`);
  const refund = { type: "order.refunded", payload: {}, correlation_id: "rare" };
  await workspace.post("/v1/events", { events: Array(RARE / 2 - 1).fill(refund) });
  await workspace.recover("cancel", await workspace.settled({ status: "pending" }, RARE / 2 - 1));
  await workspace.patch(`/v1/destinations/${rare}`, { event_types: ["order.refunded"] });

  const rule = { key: "temperature", operator: ">", value: 0 };
  const common = await add({ event_types: ["telemetry.*"], rule, retry: { ...AT_ONCE, max_attempts: 3 } });
  const orders = await add({ event_types: ["order.paid"], batch: { max_events: 100 } });
  const absent = await add({ event_types: ["order.lost"] });
  const order = (_, n) => ({ type: "order.paid", payload: {}, correlation_id: `order-${n % 11}` });
  for (let round = 0; round < ROUNDS; round++) {
    const readings = Array.from({ length: 50 }, (_, n) => temperatureAt(n));
    await udp.confirm(framesOf(devices[round % devices.length].credential)(round, readings));
    await workspace.post("/v1/events", { events: Array.from({ length: round === 0 ? 130 : 150 }, order) });
  }
  await drained();
  await workspace.post(`/v1/destinations/${orders}/pause`);
  for (let n = 0; n < 10; n++) await workspace.post("/v1/events", { events: Array.from({ length: 20 }, order) });

  const all = await deliveriesOf(workspace);
  const { event_id, correlation_id } = all.find(({ status }) => status === "failed");
  const timeAt = (index) => all.at(index).created_at;
  const filters = {
    device_id: [devices[0].id, rareDevice.id, ABSENT_ID],
    destination_id: [common, orders, rare, absent],
    event_id: [event_id, all[0].event_id, ABSENT_ID],
    status: ["delivered", "failed", "skipped", "pending", "cancelled", "delivering"],
    error_category: [all.find(({ status }) => status === "failed").error_category, "dns", "tls"],
    from: [timeAt(6000), timeAt(RARE - 1), "2100-01-01T00:00:00.000Z"],
    to: [timeAt(6000), timeAt(-RARE - 1), "2020-01-01T00:00:00.000Z"],
    min_attempts: ["1", "2", "4", "10"],
    max_attempts: ["1", "0"],
    protocol: ["secure-v2", "http", "system"],
    event_type: ["telemetry.received", "order.paid", "order.refunded", "order.lost"],
    correlation_id: ["order-1", correlation_id, "rare", "absent"],
  };
  return { workspace, filters, all };
}
