import { enlargeReceiveBuffer } from "../../src/gateway/receive-buffer.ts";
import { framesOf } from "../support/udp.ts";
import { mutated } from "./random.ts";
import { DEFINITION } from "./tenants.ts";

const TICK_MS = 20;
const RESEND_MS = 700;
/** How far a device runs ahead of its oldest unanswered frame. It is well inside the replay window. */
const LEAD = 8;

/** Devices send each frame to any gateway until it has a receipt, and then never again. */
export async function startDevices({ tenants, nodes, sent, violate }, random) {
  /** By the receipt that answers them. */
  const unanswered = new Map();
  const genuine = new Set();
  /** For each gateway port and workspace, when the newest frame that it has acknowledged was made. */
  const freshest = new Map();
  const startMs = Date.now();
  let making = true;

  function receive(_socket, bytes, port) {
    const receipt = bytes.toString("hex");
    if (!genuine.has(receipt)) violate("stored once", `a reply that answers no frame: ${receipt}`);
    const frame = unanswered.get(receipt);
    if (!frame) return;
    unanswered.delete(receipt);
    frame.device.open.delete(frame.sequence);
    for (const record of frame.records) record.acknowledged = true;
    const key = `${port} ${frame.records[0].workspace_id}`;
    freshest.set(key, Math.max(freshest.get(key) ?? 0, frame.madeMs));
  }
  const socket = await Bun.udpSocket({ hostname: "127.0.0.1", socket: { data: receive, error() {} } });
  enlargeReceiveBuffer(socket);

  function send(bytes) {
    const { server } = random.pick(nodes);
    try {
      if (server) socket.send(bytes, server.udpPort, "127.0.0.1");
    } catch {
      // A gateway has just been killed. To a device that is one more lost datagram.
    }
  }

  function transmit(frame) {
    frame.sentMs = Date.now();
    send(frame.bytes);
    if (random.chance(0.05)) send(frame.bytes);
    if (random.chance(0.02)) send(mutated(random, frame.bytes));
  }

  function makeFrame(tenant, device) {
    const records = Array.from({ length: random.between(1, tenant.largestFrame) }, () => sent.add(tenant, device.id));
    const readings = records.map(({ number, temperature }) => ({ number, temperature }));
    const sequence = device.next++;
    const { bytes, receipt } = device.seal(sequence, readings.length > 1 ? readings : readings[0]);
    device.open.add(sequence);
    genuine.add(receipt);
    unanswered.set(receipt, { bytes, device, sequence, records, madeMs: Date.now() });
    transmit(unanswered.get(receipt));
    return records.length;
  }

  const fleets = tenants.map((tenant) => ({
    tenant,
    made: 0,
    devices: tenant.devices.map(({ id, credential }) => ({
      id,
      seal: framesOf(credential, DEFINITION),
      next: 0,
      open: new Set(),
    })),
  }));

  const timer = setInterval(() => {
    for (const frame of unanswered.values()) if (Date.now() - frame.sentMs > RESEND_MS) transmit(frame);
    for (const fleet of making ? fleets : []) {
      const due = (fleet.tenant.readingsASecond * (Date.now() - startMs)) / 1000;
      // After an outage a fleet catches up, at several times its usual rate.
      const most = fleet.made + (4 * fleet.tenant.readingsASecond * TICK_MS) / 1000;
      while (fleet.made < Math.min(due, most)) {
        const device = random.pick(fleet.devices);
        if (device.next - Math.min(device.next, ...device.open) >= LEAD) break;
        fleet.made += makeFrame(fleet.tenant, device);
      }
    }
  }, TICK_MS);

  return {
    hasAnswered: (port, tenant, sinceMs) => freshest.get(`${port} ${tenant.id}`) >= sinceMs,
    unanswered: () => unanswered.size,
    stopMaking() {
      making = false;
    },
    [Symbol.dispose]() {
      clearInterval(timer);
      socket.close();
    },
  };
}
