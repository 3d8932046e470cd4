import { expect } from "bun:test";
import { createWorkspace } from "../support/client.ts";
import { framesOf } from "../support/udp.ts";
import { until } from "../support/until.ts";

/** A workspace with one device, whose every event goes to the receiver with little in the way. */
export async function createFleet(server, receiver) {
  const limits = { concurrency: 16, rate_per_second: 10_000 };
  const workspace = await createWorkspace(server.url, { limits });
  await workspace.createDestination(receiver, { limits });
  const device = await workspace.createDevice();
  return { workspace, device, frame: framesOf(device.credential) };
}

/** Sends one reading and one published event through the server, and waits for both webhooks. */
export async function expectDeliveries(server, receiver, udp) {
  const fleet = await createFleet(server, receiver);
  await udp.confirm(fleet.frame(0));
  await fleet.workspace.publish();
  await until(() => receiver.accepted.length >= 2);
  expect(receiver.accepted.map((event) => event.type).sort()).toEqual(["order.paid", "telemetry.received"]);
  return fleet;
}
